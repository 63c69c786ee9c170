package faults

import (
	"time"

	"github.com/vianet/vianet/sched"
)

// longestCycle is longer than any run, and safe to take from a time.
const longestCycle time.Duration = 1 << 62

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

// steadySince returns since when a window that has started has stayed as it is, or only repeated.
func (w *window) steadySince(now sched.Time) sched.Time {
	if w.period == 0 && !w.open(now) {
		return w.start.Add(w.length)
	}
	return w.start
}

// commonPeriod returns the least multiple of cycle after which the window repeats too, or longestCycle.
func (w *window) commonPeriod(cycle time.Duration) time.Duration {
	if w.period == 0 {
		return cycle
	}
	divisor := cycle
	for rest := w.period; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	if cycle/divisor > longestCycle/w.period {
		return longestCycle
	}
	return cycle / divisor * w.period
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
