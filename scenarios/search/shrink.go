package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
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
	err := s.sample(ctx, start, s.copies(c), 1, onceFailed)
	switch {
	case err == nil && start.failed > 0:
		k := s.newShrinker(start)
		if err = s.prepareJobs(ctx, c); err == nil {
			err = k.shrink(ctx, s.ShrinkFor)
		}
		s.result.Runs = k.trials
	case err == nil && start.run.Failure != nil && c.Found != nil:
		err = fmt.Errorf("%w, but with %s", ErrFailsDifferently, start.run.Failure.Kind)
	case err == nil && start.run.Failed():
		err = fmt.Errorf("%w with the output that hunt.output asks for, but with %s", ErrPasses, start.run.Failure.Kind)
	case err == nil:
		err = fmt.Errorf("%w, so there is nothing to shrink\n  hint: 'vianet hunt' looks for a failure", ErrPasses)
	}
	return s.conclude(ctx, err)
}

// prepareJobs chooses the jobs of a live search that has not yet run the case without faults.
func (s *searcher) prepareJobs(ctx context.Context, c scenarios.Case) error {
	if !s.Run.Live || s.Jobs == 1 {
		return nil
	}
	clean := &trial{Case: c.WithoutFaults()}
	if err := s.measure(ctx, clean, s.Run); err != nil || clean.run.Failure != nil {
		return err
	}
	return s.chooseJobs(ctx, clean)
}

// A shrinker shrinks one failure. Its find has the best case so far at every moment, for an interruption to keep.
type shrinker struct {
	*searcher
	find *Find
	best *trial
	// recordings are the forms of the failing run, and elapsed is its length.
	recordings []scenarios.Case
	elapsed    time.Duration
	// confirmed is the failing case itself, if it has already failed again.
	confirmed *trial
	// replaces is whether other frame faults may take the place of those that were found.
	replaces bool
	// steady is set once a case has failed in all its runs. From then on, every smaller case must too.
	steady bool
	trials int
	// err ends the shrinking: once it is set, no case is adopted.
	err error
}

// newShrinker takes a traced failure, and adds it to the result.
func (s *searcher) newShrinker(failed *trial) *shrinker {
	k := &shrinker{searcher: s, recordings: failed.Recordings(failed.run), elapsed: failed.run.Elapsed}
	k.find = s.addFind()
	k.find.Recorded = len(k.recordings[0].Faults)
	k.keep(&trial{Case: k.recordings[0], run: failed.run})
	return k
}

func (k *shrinker) keep(t *trial) {
	k.best, k.steady = t, k.steady || t.always() && t.of >= k.Trials
	k.find.set(t)
}

// shrink makes the failure as small as the time allows.
func (k *shrinker) shrink(ctx context.Context, limit time.Duration) error {
	whole, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reducing := whole
	if k.Run.Live { // the rest of the time is for verify
		reducing, cancel = context.WithTimeout(ctx, limit/4*3)
		defer cancel()
	}
	if !k.begin(reducing) {
		k.find.Unrepeatable = k.err == nil
		return k.errorBefore(reducing)
	}
	begun := k.best
	k.removeReaimed(reducing)
	k.remove(reducing)
	removed := k.best
	if k.simplify(reducing) && len(k.best.Faults) > 1 {
		k.remove(reducing)
	}
	if k.replaces && !k.find.Unplaced && !slices.ContainsFunc(k.best.Faults, isOutage) {
		k.replace(reducing)
	}
	k.find.Minimal = k.err == nil && !k.find.Unplaced
	if err := k.errorBefore(reducing); err != nil || !k.Run.Live {
		return err
	}
	k.verify(whole, removed, begun, cmp.Or(k.confirmed, begun))
	return k.errorBefore(whole)
}

// errorBefore returns the error that ended a stage, unless that was the end of its time.
func (k *shrinker) errorBefore(stage context.Context) error {
	if k.err != nil && errors.Is(stage.Err(), context.DeadlineExceeded) {
		k.find.OutOfTime, k.err = k.find.OutOfTime || !k.find.Minimal, nil
	}
	return k.err
}

// begin adopts the simplest form of the run that fails again, and reports whether there is one. That is its
// outages alone, or else one of its recordings. A recording that always fails beats one that sometimes does.
func (k *shrinker) begin(ctx context.Context) bool {
	outages := k.recordings[0]
	outages.Faults = slices.DeleteFunc(slices.Clone(k.recordings[2].Faults), func(r faults.Rule) bool { return !isOutage(r) })
	var forms []scenarios.Case
	add := func(c scenarios.Case) {
		if len(c.Faults) == 0 {
			c.Faults = nil
		}
		if !slices.ContainsFunc(forms, func(other scenarios.Case) bool { return reflect.DeepEqual(c, other) }) {
			forms = append(forms, c)
		}
	}
	if len(outages.Faults) > 0 {
		add(outages)
	}
	add(k.recordings[0])
	placed := len(forms)
	add(k.recordings[1])
	add(k.recordings[2])

	var form *trial
	if len(outages.Faults) > 0 && k.Run.Live {
		// Outages that only sometimes fail are still the best start, since other windows may steady them.
		form = k.try(ctx, slices.Values(forms[:1]), false, true)
		if form == nil {
			forms, placed = forms[1:], placed-1
		}
	}
	if form == nil {
		form = k.try(ctx, slices.Values(forms), false, true)
	}
	if form == nil && k.err == nil && k.confirmed != nil {
		form = k.confirmed
		form.index = slices.IndexFunc(forms, func(c scenarios.Case) bool { return reflect.DeepEqual(c.Faults, form.Faults) })
	}
	if form == nil {
		return false
	}
	k.keep(form)
	k.find.Recorded, k.find.Unplaced = max(k.find.Recorded, len(form.Faults)), form.index >= placed
	return true
}

// adopt makes the first of the cases that still fails the best one, and returns it, or nil.
func (k *shrinker) adopt(ctx context.Context, cases iter.Seq[scenarios.Case]) *trial {
	return k.adoptWith(ctx, cases, false)
}

// adoptWith is adopt. With a margin, a live case must also fail when its outages are a third shorter, which
// keeps it away from the length at which it only sometimes fails.
func (k *shrinker) adoptWith(ctx context.Context, cases iter.Seq[scenarios.Case], margin bool) *trial {
	t := k.try(ctx, cases, margin, k.steady)
	if t == nil {
		return nil
	}
	k.keep(t)
	if margin {
		k.find.Reproduced, k.find.Of = 1, 1 // the other runs were of other windows
	}
	return t
}

// try returns the first case that fails, or with preferSteady, the first that always does. Until the best
// case is steady, one that sometimes fails is better than none.
func (k *shrinker) try(ctx context.Context, cases iter.Seq[scenarios.Case], margin, preferSteady bool) *trial {
	if k.err != nil {
		return nil
	}
	enough := never
	if k.steady {
		enough = oncePassed
	}
	round, cancel := context.WithCancel(ctx)
	defer cancel()
	var sometimes *trial
	done, decided := map[int]*trial{}, 0
	found, err := first(cases, k.workers(k.Trials), func(t *trial) error {
		runs := k.copies(t.Case)
		for i := 1; margin && i < len(runs); i++ {
			runs[i] = resized(t.Case, func(length time.Duration) time.Duration { return length - length/3 })
		}
		err := k.sample(round, t, runs, min(len(runs), cap(k.slots.taken)), enough)
		t.hit = t.always() || t.failed > 0 && !preferSteady
		return err
	}, func(t *trial) {
		k.trials++
		k.Progress(Progress{Stage: Shrinking, Done: k.trials, Total: k.find.Faults})
		if !k.steady && t.failed > 0 && (sometimes == nil || t.index < sometimes.index) {
			sometimes = t
		}
		// Once every case before a hit is known to pass, those after it need not finish.
		for done[t.index] = t; done[decided] != nil && !done[decided].hit; decided++ {
			delete(done, decided)
		}
		if done[decided] != nil && k.Run.Live {
			cancel()
		}
	})
	if done[decided] == nil {
		k.err = err
	}
	return cmp.Or(found, sometimes)
}

// remove takes out runs of faults, ever shorter ones, until not even one can go.
func (k *shrinker) remove(ctx context.Context) {
	for size, needed, removed := max(len(k.best.Faults)/2, 1), 0, false; k.err == nil && len(k.best.Faults) > 0; {
		if smaller := k.adopt(ctx, without(k.best.Case, needed, size)); smaller != nil {
			// The faults that were tried before this one may be needless now.
			needed += smaller.index * size
			removed = removed || needed > 0
		} else if size > 1 || removed {
			size, needed, removed = max(min(size, len(k.best.Faults))/2, 1), 0, false
		} else {
			break
		}
	}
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

// verifications is how often a live result is run at the end.
const verifications = 10

// verify counts how often the best live case fails with little else running. At its first pass, verify turns
// to the same with longer outages, and then to the earlier cases. If each passes once, it keeps the one that
// held out longest, and counts afresh.
func (k *shrinker) verify(ctx context.Context, earlier ...*trial) {
	var cases []scenarios.Case
	longer := resized(k.best.Case, k.doubled)
	for _, t := range append([]*trial{k.best, {Case: longer}}, earlier...) {
		if !slices.ContainsFunc(cases, func(c scenarios.Case) bool { return reflect.DeepEqual(c.Faults, t.Faults) }) {
			cases = append(cases, t.Case)
		}
	}
	runs := 0
	replay := func(c scenarios.Case, enough func(tally) bool) *trial {
		t := &trial{Case: c}
		k.err = k.sample(ctx, t, slices.Repeat([]scenarios.Case{c}, verifications), k.quietJobs(), func(sofar tally) bool {
			k.Progress(Progress{Stage: Verifying, Done: runs + sofar.of, Total: runs + verifications})
			return enough(sofar)
		})
		runs += t.of
		return t
	}
	smallest := len(k.best.Faults)
	for i := 0; i < len(cases) && len(cases) > 1; i++ {
		switch t := replay(cases[i], oncePassed); {
		case i == 0 && t.of > 0:
			k.find.Reproduced, k.find.Of = t.failed, t.of
		case t.failed > k.find.Reproduced || t.always() && t.of >= k.Trials:
			k.keep(t)
			// Of several longer outages, one may be enough, and that was not tried.
			untried := smallest > 1 && reflect.DeepEqual(t.Faults, longer.Faults)
			k.find.Minimal = k.find.Minimal && len(t.Faults) == smallest && !untried
		}
		if k.err != nil || k.find.Reliable() {
			return
		}
	}
	if t := replay(k.best.Case, never); t.of >= k.find.Of || k.err == nil {
		k.find.Reproduced, k.find.Of = t.failed, t.of
	}
}
