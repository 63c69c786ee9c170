package search

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
)

// Hunt looks for any failure of the case, and shrinks the first that it finds.
// It starts with a run that has no faults at all.
func Hunt(ctx context.Context, c scenarios.Case, options Options) (Result, error) {
	s := newSearcher(c, options)
	c.Found = nil
	if s.Shard.Count > 1 {
		s.result.Shard = s.Shard.String()
	}
	found, err := s.hunt(ctx, c)
	if found != nil {
		err = s.confirmAndShrink(ctx, found)
	}
	// Look for fewer faults only if the hunt chose them. A failure under the case's own rules keeps to the
	// kinds of fault that those describe.
	if find := s.result.Find; err == nil && find != nil && len(found.Faults) > len(c.Faults) && s.mixes(c) && !s.Run.Live && !find.Unrepeatable && !find.Unplaced {
		err = s.replace(ctx)
	}
	return s.conclude(ctx, err)
}

func (s *searcher) hunt(ctx context.Context, c scenarios.Case) (*trial, error) {
	options := s.Run
	if options.Live {
		options.Trace = trace.Excerpt // the failure may never come again
	}
	try := func(t *trial) (err error) {
		t.run, err = t.Run(ctx, options)
		t.hit = t.run.Failed()
		return err
	}
	baselines := []*trial{{Case: c.WithoutFaults()}}
	if s.mixes(c) && len(c.Faults) > 0 {
		// The mix could hide a failure that the case's own rules cause.
		baselines = append(baselines, &trial{Case: c})
	}
	for i, t := range baselines {
		if err := try(t); err != nil {
			return nil, err
		} else if t.hit {
			s.result.Runs = 1
			return t, nil
		} else if i == 0 {
			s.Progress(Progress{Stage: Passed})
		}
	}

	var placeErr error
	cases, total := s.seeds(c, (c.Timeout-baselines[len(baselines)-1].run.Elapsed)/2)
	if s.Exhaustive > 0 {
		cases, total = s.placements(ctx, c, s.Exhaustive, s.Shard, &placeErr), 0
	}
	idle := map[string]bool{}
	for _, rule := range c.Faults {
		idle[rule.Name] = true
	}
	matched := false
	found, err := s.first(s.within(cases), try, func(t *trial) {
		if t.run.Failure != nil && !t.run.Failed() {
			s.result.Inconclusive++
		}
		if t.run.Outcome == scenarios.Inconclusive && len(t.run.Unfinished) > 0 {
			s.result.Unfinished++
		}
		for _, rule := range t.run.Rules {
			if rule.Matched > 0 {
				delete(idle, rule.Name)
				matched = true
			}
		}
		s.result.Runs++
		s.Progress(Progress{Stage: Hunting, Done: s.result.Runs, Total: total})
	})
	if found != nil {
		s.result.Runs = found.index + 1
	} else if s.result.Runs > 0 {
		s.result.Unmatched, s.result.Idle = slices.Sorted(maps.Keys(idle)), !matched
	}
	return found, cmp.Or(err, placeErr)
}

// confirmAndShrink runs a failing case again, to detect a nondeterministic program, and then shrinks it.
func (s *searcher) confirmAndShrink(ctx context.Context, found *trial) error {
	if !s.Run.Live {
		options := s.Run
		options.Trace = trace.Excerpt
		again, err := found.Run(context.WithoutCancel(ctx), options)
		if err != nil {
			return err
		}
		if again.Digest != found.run.Digest || !found.FoundAs(found.run.Failure).Matches(again.Failure) {
			found.Expect = scenarios.Expect{}
			s.keep(found.Case, found.run, len(found.Faults))
			s.result.Unrepeatable = true
			return nil
		}
		found.run = again
	}
	_, err := s.shrink(ctx, found)
	return err
}

// seeds yields the shard's share of the seeds from the case's own on, and
// returns how many that is, or 0 if there is no end to them. A mix of faults
// lasts for the given time.
func (s *searcher) seeds(c scenarios.Case, lasts time.Duration) (cases iter.Seq[scenarios.Case], count int) {
	seeds := min(s.Seeds, math.MaxInt/2)
	switch {
	case seeds > 0 || s.For > 0:
	case s.Run.Live:
		seeds = 100
	default:
		seeds = 1000
	}
	start, step := s.Shard.span()
	return func(yield func(scenarios.Case) bool) {
		for i := start; seeds == 0 || i < seeds; i += step {
			seeded := c
			seeded.Seed = (c.Seed + uint64(i)) % (scenarios.MaxSeed + 1)
			if s.mixes(c) {
				seeded.Faults = withMix(c.Faults, seeded.Seed, lasts)
			}
			if !yield(seeded) {
				return
			}
		}
	}, max(seeds-start+step-1, 0) / step
}

// within ends cases once the time for the hunt has passed.
func (s *searcher) within(cases iter.Seq[scenarios.Case]) iter.Seq[scenarios.Case] {
	return func(yield func(scenarios.Case) bool) {
		start, late := time.Now(), false
		for c := range cases {
			s.result.Incomplete = late && s.Exhaustive > 0
			if late || !yield(c) {
				return
			}
			late = s.For > 0 && time.Since(start) >= s.For
		}
	}
}
