package stage

import (
	"math"
	"time"

	"github.com/vianet/vianet/sched"
)

const (
	flatOut = -1
	forever = time.Duration(math.MaxInt64)
	// slack is how far a paced run may fall behind and still catch up. Timers wake
	// late, but a run that was held up for long must not rush afterwards.
	slack = 50 * time.Millisecond
)

// pacer ties virtual time to real time.
type pacer struct {
	// pace is the virtual time that passes in a real second, or flatOut.
	pace time.Duration
	// The run was at virtual time from at real time since. Since is zero after a change of pace.
	from  sched.Time
	since time.Time
	// next is the time of the step that waits.
	next sched.Time
	// steps is how many more frames must end before the run pauses, of which
	// ended had when it last looked. Looked is clear until then.
	steps, ended uint64
	looked       bool
}

// SetPace lets so much virtual time pass in each real second. Zero pauses, and a
// negative pace is flat out.
func (s *Stage) SetPace(perSecond time.Duration) {
	s.set(func() {
		s.creep()
		s.pacer = pacer{pace: max(perSecond, flatOut), next: s.next}
	})
}

// Step pauses once one more frame has been delivered or lost.
func (s *Stage) Step() {
	s.set(func() {
		s.creep()
		s.pace = 0
		s.steps++
	})
}

// checkStep counts the frames that have ended against those that Step asked for.
func (s *Stage) checkStep() {
	if s.steps == 0 {
		s.looked = false
		return
	}
	counters := s.fabric.Counters()
	ended := counters.Delivered + counters.Lost()
	if s.looked {
		s.steps -= min(s.steps, ended-s.ended)
	}
	s.ended, s.looked = ended, true
}

// delay returns how much real time must pass before the next step.
func (s *Stage) delay() time.Duration {
	switch s.checkStep(); {
	case s.pace == flatOut || s.steps > 0:
		return 0
	case s.pace == 0:
		return forever
	case s.since.IsZero():
		s.from, s.since = s.now, time.Now()
	}
	left := float64(s.next.Sub(s.from))/float64(s.pace)*float64(time.Second) - float64(time.Since(s.since))
	if left < -float64(slack) {
		s.from, s.since = s.next, time.Now()
	}
	return time.Duration(min(max(left, 0), float64(time.Hour)))
}

// creep moves the clock on through a paced wait, short of the next step.
func (s *Stage) creep() {
	if !s.running && s.pace > 0 && !s.since.IsZero() {
		passed := min(time.Since(s.since).Seconds()*float64(s.pace), float64(s.next.Sub(s.from)-1))
		s.now = max(s.now, s.from.Add(time.Duration(passed)))
	}
}
