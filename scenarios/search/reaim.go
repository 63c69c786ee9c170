package search

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
)

// mostReaimed bounds the rules of a reaimed case, since every frame is compared with each.
const mostReaimed = 2000

// removeReaimed is remove with the faults aimed by the program's progress, in place of frame numbers.
//
// Where a program retries by itself, removing a lost frame shifts the numbers of
// all later ones. Plain removal then keeps faults whose only use is to bring
// another onto the frame that matters. Aimed by progress, each stays on its message.
func (k *shrinker) removeReaimed(ctx context.Context) {
	aimed, differs := reaimed(k.best)
	if !differs || k.find.Unplaced {
		return
	}
	// No file can hold such cases, so they must not become the find.
	scratch := *k
	scratch.find = new(*k.find)
	if scratch.adopt(ctx, slices.Values([]scenarios.Case{aimed})) != nil {
		scratch.remove(ctx)
		for k.replaces && scratch.adopt(ctx, mergedIntoDrops(scratch.best.Case)) != nil {
			scratch.remove(ctx)
		}
	}
	k.trials, k.err = scratch.trials, scratch.err
	if least := scratch.best; len(least.Faults) < len(k.best.Faults) {
		numbered := least.Recordings(least.run)[0]
		if k.err != nil { // no time is left to try it
			k.keep(&trial{Case: numbered, run: withRules(least.run, numbered.Faults)})
		}
		k.adopt(ctx, slices.Values([]scenarios.Case{numbered}))
	}
}

// withRules returns a run that lists the given rules, in place of its own of the same names.
func withRules(run scenarios.CaseResult, rules []faults.Rule) scenarios.CaseResult {
	own := run.Rules
	run.Rules = nil
	for _, rule := range rules {
		if i := slices.IndexFunc(own, func(s faults.Status) bool { return s.Name == rule.Name }); i >= 0 {
			run.Rules = append(run.Rules, own[i])
			run.Rules[len(run.Rules)-1].Rule = rule
		}
	}
	return run
}

// mergedIntoDrops yields c with each two neighbouring faults on single frames replaced
// by the loss of the first frame. Two waits can add up to a retry that one loss would cause.
func mergedIntoDrops(c scenarios.Case) iter.Seq[scenarios.Case] {
	return func(yield func(scenarios.Case) bool) {
		all := c.Faults
		for i := 1; i < len(all); i++ {
			first, second := all[i-1], all[i]
			if first.Drop || first.Match.Progress == 0 || second.Match.Progress == 0 {
				continue
			}
			drop := faults.Rule{Name: fmt.Sprint("drop-", len(all)), From: first.From, To: first.To, Match: first.Match, Drop: true}
			c.Faults = slices.Concat(all[:i-1], []faults.Rule{drop}, all[i+1:])
			if !yield(c) {
				return
			}
		}
	}
}

// reaimed returns the recording of a trial with its faults aimed by progress, if any of them can be.
func reaimed(t *trial) (scenarios.Case, bool) {
	run, traced := t.run, *t.run.Trace
	if len(traced.Faults) > mostReaimed || !slices.ContainsFunc(traced.Faults, func(f trace.Fault) bool { return f.Progress != 0 }) {
		return scenarios.Case{}, false
	}
	traced.Faults, run.Trace = slices.Clone(traced.Faults), &traced
	for i, fault := range traced.Faults {
		if m := &traced.Faults[i].Rule.Match; fault.Progress != 0 {
			m.Seq, m.Attempt, m.Progress, m.Nth = nil, 0, fault.Progress, fault.Nth
		}
	}
	return t.Recordings(run)[0], true
}
