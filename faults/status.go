package faults

import (
	"time"

	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/units"
)

// Status is a rule with what it has done so far.
type Status struct {
	Name string `json:"name"`
	// Matched counts the frames that the rule selected. For a crash or a pause,
	// it is at least the number of times that the rule has started.
	Matched uint64 `json:"matched"`
	// Applied counts those that it did something to. A frame that is dropped
	// counts only for the first rule that drops it.
	Applied uint64 `json:"applied"`
	State   State  `json:"state"`
	// NoConn is set if the rule names a connection that has not appeared.
	NoConn bool `json:"no_conn,omitzero"`
	// Added and Removed are set if that happened during a live run.
	Added   *Edit `json:"added,omitzero"`
	Removed *Edit `json:"removed,omitzero"`
	Rule    Rule  `json:"-"`
}

// An Edit is the adding or removing of a rule during a run.
type Edit struct {
	At time.Duration `json:"at_ns"`
	// ByWorkload is set if a program in a node made the edit, as it will in every run.
	ByWorkload bool `json:"by_workload"`
}

// State says whether a rule acts at present.
type State string

// The states of a rule.
const (
	Waiting State = "waiting" // for its start, or its next period
	Active  State = "active"
	Ended   State = "ended" // its time is over, its count or its nth frame is used up, or it was removed
)

// Rules returns the rules, in the order that they were added.
func (e *Engine) Rules(now sched.Time) []Status {
	statuses := make([]Status, len(e.rules))
	for i, r := range e.rules {
		statuses[i] = Status{
			Name: r.rule.Name, Matched: max(r.matched, r.firings), Applied: max(r.applied, r.firings), State: r.state(now), Rule: r.rule,
		}
	}
	return statuses
}

func (r *Instance) state(now sched.Time) State {
	switch {
	case r.rule.Count != 0 && r.spent >= r.rule.Count, r.rule.Match.Nth != 0 && r.matched > 0:
		return Ended
	case r.window.open(now):
		return Active
	case r.window.nextChange(now) == sched.Never:
		return Ended
	}
	return Waiting
}

// CutsOff reports whether the rule takes nodes or links out of reach, rather than picking frames.
func (r Rule) CutsOff() bool {
	return len(r.Partition)+len(r.Down)+len(r.Crash)+len(r.Pause) > 0 ||
		r.Drop && r.Match == Match{} && r.Count == 0
}

// Placed reports whether the rule picks out single frames, as those of a recording do.
func (r Rule) Placed() bool { return r.Match.Nth != 0 || r.Match.Attempt != 0 || r.Match.Seq != nil }

// Random reports whether the seed decides which frames the rule loses, copies, reorders or corrupts.
func (r Rule) Random() bool {
	uncertain := func(c units.Chance) bool { return c > 0 && c < units.Always }
	return uncertain(orZero(r.Loss).Rate) || uncertain(orZero(r.Duplicate).Rate) || uncertain(orZero(r.Reorder)) || uncertain(orZero(r.Corrupt))
}

// OnlyShapes reports whether delay, jitter and rate are the rule's only actions.
func (r Rule) OnlyShapes() bool {
	r.Delay, r.Jitter, r.Rate = nil, nil, 0
	return r.Validate() != nil
}
