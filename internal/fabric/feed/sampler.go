package feed

import (
	"time"

	"github.com/vianet/vianet/sched"
)

// A Sampler limits the frames a second of a feed. It takes the first frames of each
// quarter second, since consecutive frames are easier to follow than scattered ones. A
// quarter of its budget is kept for lost and faulted frames. The zero value takes all.
type Sampler struct {
	period       time.Duration
	budget, used int
	until        sched.Time
}

// NewSampler returns a Sampler for watch.Options.Most.
func NewSampler(most int) Sampler {
	if most == 0 {
		return Sampler{}
	}
	periods := min(most, 4)
	return Sampler{period: time.Second / time.Duration(periods), budget: most / periods}
}

// Takes reports whether a frame is among those to keep.
func (s *Sampler) Takes(now sched.Time, notable bool) bool {
	if s.budget == 0 {
		return true
	}
	if now >= s.until {
		s.used, s.until = 0, now.Add(s.period)
	}
	if s.used == s.budget || !notable && s.used >= s.budget-s.budget/4 {
		return false
	}
	s.used++
	return true
}
