package via

import (
	"time"

	"github.com/vianet/vianet/sched"
)

// The bounds of a period of busy polling, in Handovers.
const (
	minBusyPoll = 4
	maxBusyPoll = 1024
)

// busyPoll keeps the background task polling the device even though callers drive it too.
//
// It is for a program that waits in one call and then spins on memory, whose frames would otherwise wait a
// Handover each time. The NIC cannot see when the program spins. So a period of busy polling begins whenever the
// background task finds frames waiting, and is twice as long as the last if that has only just ended.
type busyPoll struct {
	enabled bool
	length  time.Duration
	end     sched.Time
}

func (b *busyPoll) active(s sched.Scheduler) bool { return b.enabled && s.Now() < b.end }

func (b *busyPoll) begin(s sched.Scheduler) {
	now, shortest := s.Now(), minBusyPoll*s.Handover()
	if now.Sub(b.end) > shortest {
		b.length = 0
	}
	b.length = min(max(2*b.length, shortest), maxBusyPoll*s.Handover())
	b.end = now.Add(b.length)
}
