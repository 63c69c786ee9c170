package fabric

import (
	"time"

	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/sched"
)

// The bounds of how long a reordered frame waits, unless its rule says.
const (
	shortestReorder = time.Millisecond
	longestReorder  = 250 * time.Millisecond
)

// paces knows how closely frames follow each other, while a rule needs that.
//
// A sender that waits for an answer is slowed by reordering itself. Taking that
// for its pace would lengthen the waits in turn, up to their bound. So an interval
// counts only from the latest timeout that the sender can have been waiting for.
type paces struct {
	ways map[way]*pace
	// stalled has that timeout for each node. It travels on with frames.
	stalled []sched.Time
}

type pace struct {
	last sched.Time
	// intervals are the latest two. The pace is the median of them and the next, so
	// that one pause does not count.
	intervals [2]time.Duration
}

// notePace counts a packet that has crossed a link, and returns its way's interval.
func (f *Fabric) notePace(p *packet) time.Duration {
	s := &f.waits.paces
	if s.ways == nil {
		s.ways, s.stalled = map[way]*pace{}, make([]sched.Time, len(f.nodes))
	}
	stalled := s.stalled[p.Frame.From]
	s.stalled[p.Frame.To] = max(s.stalled[p.Frame.To], stalled)
	w := s.ways[p.way()]
	switch {
	case p.Frame.Type.Idle():
		return 0
	case w == nil:
		s.ways[p.way()] = &pace{last: f.now}
		return 0
	}
	a, b, c := w.intervals[0], w.intervals[1], min(f.now.Sub(max(w.last, stalled)), longestReorder)
	w.last, w.intervals = f.now, [2]time.Duration{b, c}
	return max(min(a, b), min(max(a, b), c))
}

// timedOut takes a reordered packet whose wait has ended before its gap was full.
func (s *paces) timedOut(now sched.Time, p *packet) {
	if s.ways != nil {
		s.stalled[p.Frame.To] = now
	}
}

// pace counts a packet, and gives the reordering in its verdict, which may be nil,
// the time that its gap should take and a frame more.
func (f *Fabric) pace(p *packet, v *rules.Verdict) {
	interval := f.notePace(p)
	if v == nil {
		return
	}
	for i := range v.Steps {
		if step := &v.Steps[i]; step.Action == rules.Reorder && step.Wait == 0 {
			frames := time.Duration(min(step.Gap, int(longestReorder))) + 1 // so that the product cannot overflow
			step.Wait = min(max(frames*interval, shortestReorder), longestReorder)
		}
	}
}
