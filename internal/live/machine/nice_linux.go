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
	// Up to this many nodes for each CPU keep the usual niceness.
	nodesPerCPU = 4
	// slackStep is the kernel's default for how late a timer may be.
	slackStep = 50 * time.Microsecond
)

// Niceness is how far a program's priority is lowered below the fabric's.
// Every frame needs the fabric, which as one thread among hundreds would starve.
type Niceness int

// NicenessFor returns the niceness at which all the nodes together get the CPU share of a few.
func NicenessFor(nodes, processors int) Niceness {
	load := float64(nodes) / float64(nodesPerCPU*processors)
	return Niceness(min(max(math.Ceil(math.Log(load)/math.Log(niceStep)), 0), nicest))
}

// apply lowers the calling thread's priority, and so its children's. A Go program also
// gets slack timers: its runtime wakes a thread every few microseconds while it
// is busy, which in hundreds of processes takes a third of the machine.
func (c Niceness) apply(isGo bool) {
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
