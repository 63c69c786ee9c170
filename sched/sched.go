// Package sched is the clock and the only way to block for code that runs
// both live and simulated.
package sched

import (
	"math"
	"time"
)

// Time is an instant, in nanoseconds since an origin that the Scheduler picks.
type Time int64

// Never is the deadline that does not come.
const Never Time = math.MaxInt64

// Add returns t+d, or Never if that overflows.
func (t Time) Add(d time.Duration) Time {
	if d > 0 && t > Never-Time(d) {
		return Never
	}
	return t + Time(d)
}

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// A Scheduler tells the time, starts tasks and puts them to sleep.
type Scheduler interface {
	// Now reads a clock that never goes back.
	Now() Time
	// Go starts a task.
	Go(name string, task func())
	// NewParker returns a place for one task at a time to sleep.
	NewParker() Parker
	// Yield lets other tasks run and time pass. Call it after a poll that
	// found nothing.
	Yield()
	// Handover is how long a NIC's background task stays away from the device after a caller has polled it. It is
	// zero where waking a task costs nothing, and the background task then does all the polling.
	Handover() time.Duration
}

// PollBeforeSleep is how long a live task polls for what it awaits before it
// sleeps. It is about what a sleep and its wake-up cost.
const PollBeforeSleep = 50 * time.Microsecond

// Upkeep is the Park reason of a background task that is merely idle. The simulator ignores such a task's
// deadlines when it looks for a deadlock.
const Upkeep = "work"

// Unwind is the value of the panic by which the simulator ends the tasks that
// outlive a run. Code that recovers it must return.
type Unwind struct{}

// A Parker holds one wake-up, so an Unpark that comes before its Park is not
// lost. Park may return early: callers check their condition in a loop.
type Parker interface {
	// Park sleeps until Unpark or the deadline. The reason, such as "a
	// receive", completes "waits for" in a deadlock report. The caller must
	// hold no lock, and must survive a panic with Unwind.
	Park(deadline Time, reason string)
	// Unpark never blocks, and may be called with locks held.
	Unpark()
}
