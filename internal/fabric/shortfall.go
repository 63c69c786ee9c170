package fabric

import (
	"time"

	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/units"
)

// A rate falls short if it is idle for 5% of a second. Less is the noise of any machine.
const (
	shortfallWindow = time.Second
	leastShortfall  = shortfallWindow / 20
)

// A lag is what a frame's wait for the driver has cost the slowest rate on its path so far.
// A faster rate is idle anyway, since the slowest sets the pace.
type lag struct {
	waited time.Duration
	// The rate stood idle for so much of the wait.
	rate units.Rate
	idle time.Duration
}

// meet takes a rate that has been idle for so long, which is negative if frames queue for it.
func (l *lag) meet(rate units.Rate, idle time.Duration) {
	switch {
	case l.rate == 0 || rate < l.rate:
		l.rate, l.idle = rate, min(idle, l.waited)
	case rate == l.rate:
		l.idle = min(l.idle, idle)
	}
}

// shortfall adds up the time for which the driver, and not a rate, held frames back.
type shortfall struct {
	// counted is the end of the time that is counted, so that one stall of many links counts once.
	counted, windowEnd sched.Time
	inWindow, total    time.Duration
	rate               units.Rate
}

// add takes the lag of a frame that was sent at the given time.
func (s *shortfall) add(sent sched.Time, l lag) {
	idle := min(l.idle, sent.Sub(s.counted))
	if idle <= 0 {
		return
	}
	if sent >= s.windowEnd {
		s.inWindow, s.windowEnd = 0, sent.Add(shortfallWindow)
	}
	s.counted, s.inWindow = sent, s.inWindow+idle
	if s.inWindow < leastShortfall {
		return
	}
	if s.inWindow-idle < leastShortfall {
		idle = s.inWindow // none of this window is in the total yet
	}
	s.total, s.rate = s.total+idle, l.rate
}

// NoteWait says that the frame of the next Send has waited so long in a backlog of the driver's.
func (f *Fabric) NoteWait(waited time.Duration) { f.nextWaited = waited }

// Shortfall returns how long, in this run, rates stood idle while frames for them
// waited for the driver, and the latest such rate.
func (f *Fabric) Shortfall() (units.Rate, time.Duration) { return f.shortfall.rate, f.shortfall.total }
