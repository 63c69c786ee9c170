package via

import (
	"time"

	"github.com/vianet/vianet/sched"
)

// The lengths of a spell of duty, in Handovers.
const (
	shortestDuty = 4
	longestDuty  = 1024
)

// duty keeps the background task at the device although callers come by.
//
// A program that waits in one call and then spins on memory would otherwise lose
// a Handover each time. Nothing tells spinning from computing, or says when it is
// over, so duty comes in spells. Each is twice the last if frames are left
// waiting again straight after it. A program that only ever waits in calls is
// soon rid of the second poller, and one that spins is seldom without it.
type duty struct {
	wanted bool
	length time.Duration
	end    sched.Time
}

func (d *duty) holds(s sched.Scheduler) bool { return d.wanted && s.Now() < d.end }

func (d *duty) begin(s sched.Scheduler) {
	now, shortest := s.Now(), shortestDuty*s.Handover()
	if now.Sub(d.end) > shortest {
		d.length = 0
	}
	d.length = min(max(2*d.length, shortest), longestDuty*s.Handover())
	d.end = now.Add(d.length)
}
