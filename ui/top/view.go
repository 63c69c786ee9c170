package top

import "charm.land/bubbles/v2/key"

// A viewData is the state that all views share.
type viewData struct {
	*theme
	*stats
	log *frameLog
	// trafficCommands are suggested to the user while the network is idle.
	trafficCommands []string
	// ended is set once the network has stopped. The map then shows totals in place of rates.
	ended bool
}

// A view is one tab.
type view interface {
	name() string
	// refresh rebuilds the rows after the data or the view's filter has changed.
	refresh()
	// draw returns a block that fills the area exactly.
	draw(area) string
	// press handles a key, and reports whether it is one of the view's own.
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
