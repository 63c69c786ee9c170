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

// Hunt looks for a failure of the case, and shrinks the first that it finds.
// It starts with a run that has no faults at all.
func Hunt(ctx context.Context, c scenarios.Case, options Options) (Result, error) {
	s := newSearcher(c, options)
	c.Found = nil
	if s.Shard.Count > 1 {
		s.result.Shard = s.Shard.String()
	}
	return s.conclude(ctx, s.hunt(ctx, c))
}

func (s *searcher) hunt(ctx context.Context, c scenarios.Case) error {
	settings := s.settings(c)
	options := s.huntOptions()
	var seen connections
	if slices.Contains(settings.Faults, scenarios.Reset) || slices.Contains(settings.Faults, scenarios.Stall) {
		options.Watchers = append(slices.Clip(options.Watchers), seen.watch)
	}
	clean := &trial{Case: c.WithoutFaults()}
	if err := s.measure(ctx, clean, options); err != nil {
		return err
	} else if clean.run.Failed() {
		s.result.Runs = 1
		return s.confirmAndShrink(ctx, clean, false)
	}
	s.note("It passes with no faults.")

	own := clean
	if len(settings.Faults) > 0 && len(c.Faults) > 0 {
		// The mix could hide a failure that the case's own rules cause.
		own = &trial{Case: c}
		if err := s.attempt(ctx, own); err != nil {
			return err
		}
	}
	if s.Run.Live {
		if err := s.chooseJobs(ctx, clean); err != nil {
			return err
		}
	}
	if own.hit {
		s.result.Runs = 1
		return s.confirmAndShrink(ctx, own, false)
	}

	m, err := newMixer(c, settings, baseline{clean.run.Elapsed, seen.all}, (c.Timeout-own.run.Elapsed)/2, &s.result.Plan)
	if err != nil {
		return err
	}
	s.note(s.result.describe(s.Exhaustive > 0))
	var placeErr error
	cases, total := s.seeds(c, m)
	if s.Exhaustive > 0 {
		cases, total = s.placements(ctx, c, s.Exhaustive, s.Shard, &placeErr), 0
	}
	err = s.search(ctx, c, s.within(cases), total)
	return cmp.Or(err, placeErr)
}

func (s *searcher) huntOptions() scenarios.Options {
	options := s.Run
	if options.Live {
		options.Trace = trace.Excerpt // the failure may never come again
	}
	return options
}

// attempt runs one case of a hunt.
func (s *searcher) attempt(ctx context.Context, t *trial) (err error) {
	if s.Run.Live {
		t.run, err = s.slots.run(ctx, t.Case, s.huntOptions())
	} else {
		t.run, err = t.Run(ctx, s.Run)
	}
	t.hit = fails(t.Case, t.run) && !s.known(t)
	return err
}

// known reports whether the hunt has already found the failure of t.
func (s *searcher) known(t *trial) bool {
	return slices.ContainsFunc(s.result.Finds(), func(f *Find) bool { return f.Case.Found.Matches(t.run.Failure) })
}

// search tries the cases that derive from c, and confirms and shrinks each new failure.
func (s *searcher) search(ctx context.Context, c scenarios.Case, cases iter.Seq[scenarios.Case], total int) error {
	next, stop := iter.Pull(cases)
	defer stop()
	h := &hits{searcher: s, cases: next, total: total, idle: map[string]bool{}}
	for _, rule := range c.Faults {
		h.idle[rule.Name] = true
	}
	for t := h.next(ctx); t != nil; t = h.next(ctx) {
		var err error
		if s.result.Jobs > 1 {
			err = h.confirmAloneAndShrink(ctx, t)
		} else {
			// Only frame faults that the hunt chose may be replaced by others.
			err = s.confirmAndShrink(ctx, t, slices.Contains(s.result.Kinds, scenarios.Frames) && !s.Run.Live)
		}
		if h.err = cmp.Or(err, h.err); s.result.Find != nil && !s.KeepGoing {
			if !s.Run.Live {
				s.result.Runs = t.index + 1 // whatever the number of cores
			}
			break
		}
	}
	if s.result.Find == nil && s.result.Runs > 0 {
		s.result.Unmatched, s.result.Idle = slices.Sorted(maps.Keys(h.idle)), !h.matched
	}
	return h.err
}

// confirmAndShrink shrinks a failure that no other run can have disturbed. It first repeats a simulation,
// since one that goes differently is a find in itself.
func (s *searcher) confirmAndShrink(ctx context.Context, found *trial, replaces bool) error {
	if !s.Run.Live {
		again := retrial(found)
		if err := s.sample(context.WithoutCancel(ctx), again, nil, 1, never); err != nil {
			return err
		}
		if again.run.Digest != found.run.Digest || again.failed == 0 {
			again.run, again.tally = found.run, tally{of: 1}
			find := s.addFind()
			find.set(again)
			find.Recorded, find.Unrepeatable = find.Faults, true
			return nil
		}
		found.run = again.run
	}
	k := s.newShrinker(found)
	k.replaces = replaces
	return k.shrink(ctx, s.ShrinkFor)
}

// retrial returns the case of a failed trial, for runs in which only the same failure counts.
func retrial(found *trial) *trial {
	again := &trial{Case: found.Case}
	again.Found, again.Expect = found.FoundAs(found.run.Failure), scenarios.Expect{}
	return again
}

// seeds yields the shard's share of the seeds from the case's own on, and
// returns how many that is, or 0 if there is no end to them.
func (s *searcher) seeds(c scenarios.Case, m mixer) (cases iter.Seq[scenarios.Case], count int) {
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
			seeded.Faults = m.addTo(c.Faults, seeded.Seed)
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
