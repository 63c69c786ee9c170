package search

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
)

// Hunt looks for any failure of the case, and shrinks the first that it finds.
// It starts with a run that has no faults at all.
func Hunt(ctx context.Context, c scenarios.Case, options Options) (Result, error) {
	s := newSearcher(options)
	c.Found = nil
	found, err := s.hunt(ctx, c)
	if found != nil {
		err = s.pursue(ctx, found)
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
		t.hit = t.run.Outcome == scenarios.Fail
		return err
	}
	clean := &trial{Case: c.WithoutFaults()}
	if err := try(clean); err != nil {
		return nil, err
	} else if clean.hit {
		s.result.Runs = 1
		return clean, nil
	}
	s.Progress(Progress{Stage: Passed})

	var placeErr error
	cases, total := s.seeds(c)
	if s.Exhaustive > 0 {
		cases, total = s.placements(ctx, c, &placeErr), 0
	}
	idle := map[string]bool{}
	for _, rule := range c.Faults {
		idle[rule.Name] = true
	}
	found, err := s.first(within(s.For, cases), try, func(t *trial) {
		if t.run.Outcome == scenarios.Inconclusive && t.run.Failure != nil {
			s.result.Inconclusive++
		}
		for _, rule := range t.run.Rules {
			if rule.Matched > 0 {
				delete(idle, rule.Name)
			}
		}
		s.result.Runs++
		s.Progress(Progress{Stage: Hunting, Done: s.result.Runs, Total: total})
	})
	if found != nil {
		s.result.Runs = found.index + 1
	} else if s.result.Runs > 0 {
		s.result.Unmatched = slices.Sorted(maps.Keys(idle))
	}
	if err == nil {
		err = placeErr
	}
	return found, err
}

// pursue runs a find again, to catch a program that does not repeat itself, and shrinks it.
func (s *searcher) pursue(ctx context.Context, found *trial) error {
	if !s.Run.Live {
		options := s.Run
		options.Trace = trace.Excerpt
		again, err := found.Run(context.WithoutCancel(ctx), options)
		if err != nil {
			return err
		}
		if again.Digest != found.run.Digest || !found.FoundAs(found.run.Failure).Matches(again.Failure) {
			found.Seed, found.Expect = found.run.Seed, scenarios.Expect{}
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
// returns how many that is, or 0 if there is no end to them.
func (s *searcher) seeds(c scenarios.Case) (cases iter.Seq[scenarios.Case], count int) {
	seeds := s.Seeds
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
			if seeded.Seed = (c.Seed + uint64(i)) % (scenarios.MaxSeed + 1); len(c.Faults) == 0 {
				seeded.Faults = mixOf(seeded.Seed)
			}
			if !yield(seeded) {
				return
			}
		}
	}, max(seeds-start+step-1, 0) / step
}

// within ends cases once the given time has passed, unless that is zero.
func within(limit time.Duration, cases iter.Seq[scenarios.Case]) iter.Seq[scenarios.Case] {
	return func(yield func(scenarios.Case) bool) {
		start := time.Now()
		for c := range cases {
			if !yield(c) || limit > 0 && time.Since(start) >= limit {
				return
			}
		}
	}
}
