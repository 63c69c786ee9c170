package search

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
)

// ErrPasses says that there is nothing to shrink.
var ErrPasses = errors.New("the case does not fail")

// ErrFailsDifferently is the ErrPasses of a case that fails, but not as its Found says.
var ErrFailsDifferently = fmt.Errorf("%w as it was found to", ErrPasses)

// Shrink cuts a failing case to faults of which none can be removed, keeping
// the same failure: the one that the case has as Found, or else whichever it shows.
func Shrink(ctx context.Context, c scenarios.Case, options Options) (Result, error) {
	s := newSearcher(c, options)
	start := &trial{Case: c}
	err := s.repeat(ctx, start)
	switch {
	case err == nil && start.hit:
		s.result.Runs, err = s.shrink(ctx, start)
	case err == nil && start.run.Failure != nil && c.Found != nil:
		err = fmt.Errorf("%w, but with %s", ErrFailsDifferently, start.run.Failure.Kind)
	case err == nil:
		err = fmt.Errorf("%w, so there is nothing to shrink\n  hint: 'vianet hunt' looks for a failure", ErrPasses)
	}
	return s.conclude(ctx, err)
}

// repeat runs a case up to Trials times, until it fails. If the case has a Found, only that failure
// counts.
func (s *searcher) repeat(ctx context.Context, t *trial) (err error) {
	options := s.Run
	options.Trace = trace.Excerpt
	for range s.Trials {
		if t.run, err = t.Run(ctx, options); err != nil {
			return err
		}
		t.hit = t.run.Failed() && (t.Found == nil || t.Found.Matches(t.run.Failure))
		if t.hit {
			break
		}
	}
	return nil
}

// shrink takes a traced failure, and returns how many trials it made. The
// result has the best case so far at every moment, for an interruption to keep.
func (s *searcher) shrink(ctx context.Context, failed *trial) (trials int, err error) {
	recordings := failed.Recordings(failed.run)
	s.keep(recordings[0], failed.run, len(recordings[0].Faults))
	try := func(t *trial) error { return s.repeat(ctx, t) }
	seen := func(*trial) {
		trials++
		s.Progress(Progress{Stage: Shrinking, Done: trials, Total: s.result.Faults})
	}
	best, err := s.first(slices.Values(recordings), try, seen)
	if best == nil {
		s.result.Unrepeatable = err == nil
		return trials, err
	}
	s.keep(best.Case, best.run, len(best.Faults))
	unplaced := best.index > 0

	// Remove runs of faults, ever shorter ones, until not even one can go.
	for size, needed, removed := max(len(best.Faults)/2, 1), 0, false; err == nil && len(best.Faults) > 0; {
		var smaller *trial
		smaller, err = s.first(without(best.Case, needed, size), try, seen)
		if smaller != nil {
			best, needed, removed = smaller, needed+smaller.index*size, true
			s.keep(best.Case, best.run, s.result.Recorded)
		} else if size > 1 || removed {
			size, needed, removed = max(min(size, len(best.Faults))/2, 1), 0, false
		} else {
			break
		}
	}
	s.result.Unplaced = unplaced
	return trials, err
}

// without yields c with each group of size consecutive faults removed, except among the final last faults,
// which are known to be needed. It goes backwards, so that of several faults that would each cause the
// failure, the earliest stays.
func without(c scenarios.Case, last, size int) iter.Seq[scenarios.Case] {
	return func(yield func(scenarios.Case) bool) {
		all := c.Faults
		for end := len(all) - last; end > 0; end -= size {
			c.Faults = slices.Concat(all[:max(end-size, 0)], all[end:])
			if !yield(c) {
				return
			}
		}
	}
}

func (s *searcher) keep(c scenarios.Case, run scenarios.CaseResult, recorded int) {
	c.Found = c.FoundAs(run.Failure)
	s.result.Find = &Find{Seed: c.Seed, Failure: run.Failure, Faults: len(c.Faults), Recorded: recorded, Case: c, Run: run}
}
