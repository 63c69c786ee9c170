package top

import "charm.land/bubbles/v2/key"

// A scene is what every view draws from.
type scene struct {
	*theme
	*stats
	log *frameLog
	// idleAdvice tells how to start traffic, where that is up to the user.
	idleAdvice []string
	// still is set once the network has ended, and rates are a thing of the past.
	still bool
}

// A view is one tab.
type view interface {
	name() string
	// refresh follows a change in the scene or in the view's filter.
	refresh()
	// draw returns a block that fills the area exactly.
	draw(area) string
	// press obeys a key, and reports whether it is one of the view's own.
	press(key string) bool
	// filtered returns the filter of the list that has the focus, or nil if there is none.
	filtered() *filter
	// target returns what the fault keys would act on.
	target() (target, bool)
	// hints lists the view's most useful keys, the best first.
	hints() []key.Binding
}

var faultHints = []key.Binding{hint("l", "loss"), hint("d", "delay"), hint("p", "partition"), hint("x", "heal")}

// wide is the width from which panes stand side by side.
const wide = 150
