package search

import (
	"context"
	"slices"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
)

// A tally counts the runs of a case, and those that failed as wanted.
type tally struct{ failed, of int }

func (t tally) always() bool { return t.of > 0 && t.failed == t.of }

// The conditions on which sample can end early.
func onceFailed(t tally) bool { return t.failed > 0 }
func oncePassed(t tally) bool { return t.failed < t.of }
func never(tally) bool        { return false }

// fails reports whether a run has the failure that the case has as Found or, with none, any that counts.
func fails(c scenarios.Case, run scenarios.CaseResult) bool {
	if c.Found != nil {
		return run.Failed() && c.Found.Matches(run.Failure)
	}
	return run.Failed() && c.Hunt.Counts(run.Failure)
}

// runTraced runs a case once. A live run that this machine spoiled, by losing frames, gets a second chance.
func (s *searcher) runTraced(ctx context.Context, c scenarios.Case) (scenarios.CaseResult, error) {
	options := s.Run
	options.Trace = trace.Excerpt
	if !options.Live {
		return c.Run(ctx, options)
	}
	run, err := s.slots.run(ctx, c, options)
	if err == nil && run.Failure != nil && !run.Failed() {
		return s.slots.run(ctx, c, options)
	}
	return run, err
}

// copies returns the runs that a trial of c consists of.
func (s *searcher) copies(c scenarios.Case) []scenarios.Case {
	return slices.Repeat([]scenarios.Case{c}, s.Trials)
}

// sample makes the given runs of t, so many at once, until the tally is enough. It leaves in t the tally,
// and the earliest run that failed, if any did.
func (s *searcher) sample(ctx context.Context, t *trial, runs []scenarios.Case, width int, enough func(tally) bool) (err error) {
	t.tally = tally{}
	if !s.Run.Live { // one simulation stands for all
		if t.run, err = s.runTraced(ctx, t.Case); err == nil {
			t.count(fails(t.Case, t.run))
		}
		return err
	}
	rest, cancel := context.WithCancel(ctx)
	defer cancel()
	shown := len(runs)
	_, err = first(slices.Values(runs), width, func(one *trial) (err error) {
		one.run, err = s.runTraced(rest, one.Case)
		return err
	}, func(one *trial) {
		failed := fails(one.Case, one.run)
		if failed && one.index < shown {
			t.run, shown = one.run, one.index
		} else if t.failed == 0 {
			t.run = one.run
		}
		t.count(failed)
		if enough(t.tally) {
			cancel()
		}
	})
	if enough(t.tally) {
		return nil
	}
	return err
}

func (t *tally) count(failed bool) {
	t.of++
	if failed {
		t.failed++
	}
}
