package rules

import (
	"time"

	"github.com/vianet/vianet/sched"
)

// window is when a rule acts. A zero length has no end, and a zero period no repeat.
type window struct {
	start          sched.Time
	length, period time.Duration
}

// latest returns the last start that is not after now, which is not before the first.
func (w *window) latest(now sched.Time) sched.Time {
	if w.period == 0 {
		return w.start
	}
	return now.Add(-(now.Sub(w.start) % w.period))
}

func (w *window) open(now sched.Time) bool {
	return now >= w.start && (w.length == 0 || now.Sub(w.latest(now)) < w.length)
}

// fits reports whether the window both opens and closes between from and to.
func (w *window) fits(from, to sched.Time) bool {
	lastStart := to.Add(-w.length)
	return w.length != 0 && lastStart >= w.start && w.latest(lastStart) >= from
}

// nextChange returns the first time after now that the window opens or closes.
func (w *window) nextChange(now sched.Time) sched.Time {
	switch {
	case now < w.start:
		return w.start
	case w.length == 0:
		return sched.Never
	case w.open(now):
		return w.latest(now).Add(w.length)
	case w.period == 0:
		return sched.Never
	}
	return w.latest(now).Add(w.period)
}
