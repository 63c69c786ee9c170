package capture

import (
	"runtime"
	"time"
)

const (
	// sharePercent is how much of the machine's processor time a live capture may take.
	sharePercent = 2
	// savings is the most that it may save up for a burst.
	savings = 10 * time.Millisecond
	// leastRest keeps a capture from waking, and so disturbing others, too often.
	leastRest = 10 * time.Millisecond
)

// An allowance makes a capture skip frames rather than slow the cluster. A low
// priority would not: Linux weighs it only against the same terminal session,
// and a cluster's pollers yield to anything.
type allowance struct {
	balance time.Duration
	// At this time the thread had used so much.
	at   time.Time
	used time.Duration
}

func newAllowance() allowance { return allowance{savings, time.Now(), threadTime()} }

// overdrawn returns how long the calling thread must rest, if it must.
func (a *allowance) overdrawn() time.Duration {
	percent := time.Duration(sharePercent * runtime.GOMAXPROCS(0))
	now, used := time.Now(), threadTime()
	a.balance = min(savings, a.balance+now.Sub(a.at)/100*percent-(used-a.used))
	if a.at, a.used = now, used; a.balance >= 0 {
		return 0
	}
	return max(leastRest, -a.balance*100/percent)
}
