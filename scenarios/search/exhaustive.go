package search

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/units"
)

// placeable lists what an exhaustive hunt can do to a frame. A frame can get both a copy and a hold, but a
// drop excludes the others.
var placeable = []faults.Rule{
	{Name: "drop", Drop: true},
	{Name: "copy", Duplicate: &faults.Duplicate{Rate: units.Always, After: 3 * time.Millisecond}},
	{Name: "hold", Hold: 2 * time.Millisecond},
}

// placements yields the shard's share of the ways to add up to so many faults
// to c, the fewest first. If it cannot go on, it sets *failed.
func (s *searcher) placements(ctx context.Context, c scenarios.Case, most int, shard Shard, failed *error) iter.Seq[scenarios.Case] {
	return func(yield func(scenarios.Case) bool) {
		options := s.Run
		options.Trace = trace.Full
		next, step := shard.span()
		count := 0
		p := placer{options: options, yield: func(c scenarios.Case) bool {
			count++
			if count-1 != next {
				return true
			}
			next += step
			return yield(c)
		}}
		for more := 0; more <= most; more++ {
			if (more > 0 || len(c.Faults) > 0) && !p.extend(ctx, c, more, 0, 0) {
				break
			}
		}
		*failed = p.err
	}
}

type placer struct {
	options scenarios.Options
	yield   func(scenarios.Case) bool
	err     error
}

// extend yields every way to add more faults to c, from the given action on the
// given frame onwards, and reports whether to go on.
//
// A fault changes which frames follow it, so they are listed afresh for each.
// It changes none that were sent before it, so going only forwards reaches
// every set of faults once.
func (p *placer) extend(ctx context.Context, c scenarios.Case, more, frame, action int) bool {
	if more == 0 {
		return p.yield(c)
	}
	run, err := c.Run(ctx, p.options)
	if err == nil && run.Failure != nil {
		return true // another shard has found that
	}
	if err == nil && !run.Trace.Complete {
		err = fmt.Errorf("a run has more than %d frames, which is too many for an exhaustive hunt\n  hint: make the workload shorter, or try seeds", trace.MaxFrames)
	}
	if p.err = err; err != nil {
		return false
	}
	frames := slices.DeleteFunc(run.Trace.Frames, func(f trace.Frame) bool { return f.Late })
	for ; frame < len(frames); frame, action = frame+1, 0 {
		for ; action < len(placeable); action++ {
			rule, selects, placed := placeable[action], frames[frame].Rule(), c
			rule.Name, rule.From, rule.To, rule.Match = fmt.Sprintf("%s-frame-%d", rule.Name, frame+1), selects.From, selects.To, selects.Match
			if slices.ContainsFunc(c.Faults, func(r faults.Rule) bool { return r.Name == rule.Name }) {
				continue // the case is itself the find of an earlier hunt
			}
			placed.Faults = append(slices.Clip(c.Faults), rule)
			then := action + 1
			if rule.Drop {
				then = len(placeable)
			}
			if !p.extend(ctx, placed, more-1, frame, then) {
				return false
			}
		}
	}
	return true
}
