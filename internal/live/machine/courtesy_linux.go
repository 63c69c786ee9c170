package machine

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Each step of niceness divides a thread's share of the processor by this.
	niceStep = 1.25
	nicest   = 19
	// Up to so many nodes to a processor need no courtesy.
	nodesAtEase = 4
	// slackStep is the kernel's default for how late a timer may be.
	slackStep = 50 * time.Microsecond
)

// Courtesy is how far a program gives way to the fabric, in steps of niceness.
// Every frame needs the fabric, which as one thread among hundreds would starve.
type Courtesy int

// CourtesyAmong returns what makes so many nodes weigh no more than a few.
func CourtesyAmong(nodes, processors int) Courtesy {
	crowding := float64(nodes) / float64(nodesAtEase*processors)
	return Courtesy(min(max(math.Ceil(math.Log(crowding)/math.Log(niceStep)), 0), nicest))
}

// show applies to the calling thread, and so to what it starts. A Go program also
// gets slack timers: its runtime wakes a thread every few microseconds while it
// is busy, which in hundreds of processes takes a third of the machine.
func (c Courtesy) show(isGo bool) {
	if c == 0 {
		return
	}
	// Neither call can do harm by failing.
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0); err == nil {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 20-priority+int(c)) // the kernel answers with 20 less the niceness
	}
	if isGo {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slackStep)*uintptr(c+1), 0, 0, 0)
	}
}
