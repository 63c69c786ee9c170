package capture

import (
	"runtime"
	"time"
)

const (
	// cpuPercent is how much of the machine's processor time a capture that may skip can take.
	cpuPercent = 2
	// maxBurst is the most unused processor time that it may save up.
	maxBurst = 10 * time.Millisecond
	// minSleep keeps it from waking, and so disturbing the cluster's pollers, too often.
	minSleep = 10 * time.Millisecond
)

// A cpuBudget is a token bucket of one thread's processor time. It makes a capture
// skip frames rather than slow the cluster. A low priority would not: Linux weighs
// it only against the same terminal session, and a cluster's pollers yield to anything.
type cpuBudget struct {
	balance time.Duration
	// used is the thread's processor time as of checked.
	used    time.Duration
	checked time.Time
}

func newCPUBudget() *cpuBudget { return &cpuBudget{maxBurst, threadTime(), time.Now()} }

// wait sleeps until the calling thread is within its budget, or stop is closed.
func (b *cpuBudget) wait(stop <-chan struct{}) {
	percent := time.Duration(cpuPercent * runtime.GOMAXPROCS(0))
	now, used := time.Now(), threadTime()
	b.balance = min(maxBurst, b.balance+now.Sub(b.checked)/100*percent-(used-b.used))
	b.checked, b.used = now, used
	if b.balance < 0 {
		select {
		case <-time.After(max(minSleep, -b.balance*100/percent)):
		case <-stop:
		}
	}
}
