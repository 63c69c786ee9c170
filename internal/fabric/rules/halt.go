package rules

import (
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/sched"
)

// Health returns what the rule does to the nodes that it crashes or pauses. A nil rule does nothing.
func (r *Instance) Health() faults.Health {
	switch {
	case r == nil || len(r.halts) == 0:
		return faults.Running
	case len(r.rule.Pause) > 0:
		return faults.Paused
	case r.rule.For == 0 && r.rule.Until == nil:
		return faults.Dead
	}
	return faults.Crashed
}

// CountSilenced counts a frame that was lost because the rule had crashed its sender
// or its receiver, or reset its connection.
func (r *Instance) CountSilenced() {
	r.matched++
	r.applied++
}

// Halts returns the rule that halts each node at now, for those that have one.
// A rule that has started since the last call counts even if it has ended
// again, so that a driver that comes late misses none.
func (e *Engine) Halts(now sched.Time) map[int]*Instance {
	halted := map[int]*Instance{}
	for _, r := range e.halts {
		fires := now >= r.window.start && (r.firings == 0 || r.window.latest(now) != r.firedAt)
		if fires {
			r.firings, r.firedAt = r.firings+1, r.window.latest(now)
		} else if !r.window.open(now) {
			continue
		}
		for _, node := range r.halts {
			if r.Health() > halted[int(node)].Health() {
				halted[int(node)] = r
			}
		}
	}
	return halted
}

// NextHalt returns the first time after now that a crash or a pause starts or ends, or sched.Never.
func (e *Engine) NextHalt(now sched.Time) sched.Time { return nextChange(e.halts, now) }
