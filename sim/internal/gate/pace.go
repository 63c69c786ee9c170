package gate

import (
	"math"
	"time"

	"github.com/vianet/vianet/sched"
)

const (
	unpaced = -1
	forever = time.Duration(math.MaxInt64)
	// maxLag is how far a paced run may fall behind and still catch up. Timers wake late, but a run that was held up
	// for long must not rush afterwards.
	maxLag = 50 * time.Millisecond
)

// pacer ties virtual time to real time.
type pacer struct {
	// pace is the virtual time that passes in a real second, or unpaced.
	pace time.Duration
	// The run was at virtual time from at real time since. Since is zero after a change of pace.
	from  sched.Time
	since time.Time
	// next is the time of the step that waits.
	next sched.Time
	// steps is how many more frames must be delivered or lost before the run pauses. ended is the total of such
	// frames at the last check, and is valid if looked is set.
	steps, ended uint64
	looked       bool
}

// SetPace lets so much virtual time pass in each real second. Zero pauses, and a negative pace is as fast as
// possible.
func (g *Gate) SetPace(perSecond time.Duration) {
	g.set(func() {
		g.advanceClock()
		g.pacer = pacer{pace: max(perSecond, unpaced), next: g.next}
	})
}

// Step pauses once one more frame has been delivered or lost.
func (g *Gate) Step() {
	g.set(func() {
		g.advanceClock()
		g.pace = 0
		g.steps++
	})
}

// checkStep counts the frames that have ended against those that Step asked for.
func (g *Gate) checkStep() {
	if g.steps == 0 {
		g.looked = false
		return
	}
	counters := g.fabric.Counters()
	ended := counters.Delivered + counters.Lost()
	if g.looked {
		g.steps -= min(g.steps, ended-g.ended)
	}
	g.ended, g.looked = ended, true
}

// delay returns how much real time must pass before the next step.
func (g *Gate) delay() time.Duration {
	g.checkStep()
	switch {
	case g.pace == unpaced || g.steps > 0:
		return 0
	case g.pace == 0:
		return forever
	case g.since.IsZero():
		g.from, g.since = g.now, time.Now()
	}
	left := float64(g.next.Sub(g.from))/float64(g.pace)*float64(time.Second) - float64(time.Since(g.since))
	if left < -float64(maxLag) {
		g.from, g.since = g.next, time.Now()
	}
	return time.Duration(min(max(left, 0), float64(time.Hour)))
}

// advanceClock moves the viewers' clock on during a paced wait, but not as far as the next step.
func (g *Gate) advanceClock() {
	if !g.running && g.pace > 0 && !g.since.IsZero() {
		passed := min(time.Since(g.since).Seconds()*float64(g.pace), float64(g.next.Sub(g.from)-1))
		g.now = max(g.now, g.from.Add(time.Duration(passed)))
	}
}
