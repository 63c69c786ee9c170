package top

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
	// draw returns lines that fill the area exactly.
	draw(area) []string
	// press obeys a key, and reports whether it is one of the view's own.
	press(key string) bool
	// filtered returns the filter of the list that has the focus, or nil if there is none.
	filtered() *filter
	// target returns what the fault keys would act on.
	target() (target, bool)
	// hints lists the view's most useful keys, the best first.
	hints() []hint
}

// A hint is a key and what it does.
type hint struct{ key, does string }

var faultHints = []hint{{"l", "loss"}, {"d", "delay"}, {"p", "partition"}, {"x", "heal"}}

// wide is the width from which panes stand side by side.
const wide = 150
