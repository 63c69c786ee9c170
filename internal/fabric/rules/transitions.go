package rules

import "github.com/vianet/vianet/sched"

// maxTransitions bounds what is reported of one rule, which may repeat every microsecond.
const maxTransitions = 1000

// A Transition is the start or the end of a rule.
type Transition struct {
	At     sched.Time
	Rule   *Instance
	Starts bool
	// Last is set if the rule goes on repeating, and no more is reported of it.
	Last bool
}

// reported is how far Transitions has followed a rule.
type reported struct {
	next  sched.Time
	open  bool
	count int
}

// ReportFrom has Transitions start afresh, as if the rules that are active had started at now.
func (e *Engine) ReportFrom(now sched.Time) {
	for _, r := range e.rules {
		r.reported = reported{next: now}
	}
}

// Transitions returns those since the last call, rule by rule, and when the next is due.
// It leaves out the rules that are placed on one frame.
func (e *Engine) Transitions(now sched.Time) (transitions []Transition, next sched.Time) {
	next = sched.Never
	for _, r := range e.rules {
		if r.rule.Placed() {
			continue
		}
		for p := &r.reported; p.next <= now; {
			t := Transition{At: p.next, Rule: r, Starts: r.window.open(p.next)}
			p.count++
			p.next = r.window.nextChange(p.next)
			if p.count >= maxTransitions {
				t.Last, p.next = true, sched.Never
			}
			if t.Starts != p.open {
				transitions, p.open = append(transitions, t), t.Starts
			}
		}
		next = min(next, r.reported.next)
	}
	return transitions, next
}
