package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
)

// hits runs the cases of a hunt, and hands out those that fail.
type hits struct {
	*searcher
	cases func() (scenarios.Case, bool)
	total int
	// until, if set, is when to start no more runs.
	until   time.Time
	waiting []*trial
	err     error
	// idle names the case's rules that have matched no frame, and matched is whether any rule has.
	idle    map[string]bool
	matched bool
}

// next returns a failure that is not yet known, or nil if there are no more. No run is under way when it returns.
func (h *hits) next(ctx context.Context) *trial {
	h.waiting = slices.DeleteFunc(h.waiting, h.known)
	if len(h.waiting) == 0 && h.err == nil {
		_, h.err = firstOf(h.nextCase, h.workers(1), func(t *trial) error { return h.attempt(ctx, t) }, h.seen)
		slices.SortFunc(h.waiting, h.byPromise)
	}
	if len(h.waiting) == 0 {
		return nil
	}
	t := h.waiting[0]
	h.waiting = h.waiting[1:]
	return t
}

func (h *hits) nextCase() (scenarios.Case, bool) {
	if h.late() {
		return scenarios.Case{}, false
	}
	return h.cases()
}

func (h *hits) late() bool { return !h.until.IsZero() && time.Now().After(h.until) }

func (h *hits) seen(t *trial) {
	for _, rule := range t.run.Rules {
		if rule.Matched > 0 {
			delete(h.idle, rule.Name)
			h.matched = true
		}
	}
	if t.hit {
		h.waiting = append(h.waiting, t)
	}
	h.result.count(t)
	h.Progress(Progress{Stage: Hunting, Done: h.result.Runs, Total: h.total})
}

// count notes a run of a hunt.
func (r *Result) count(t *trial) {
	r.Runs++
	switch {
	case t.run.Failure != nil && !t.run.Failed():
		r.Inconclusive++
	case t.run.Failed() && !t.Hunt.Counts(t.run.Failure):
		r.Ignored++
	}
	if t.run.Outcome == scenarios.Inconclusive && len(t.run.Unfinished) > 0 {
		r.Unfinished++
	}
}

// byPromise orders failures by their place in the hunt. Live, those that are likeliest to replay and
// quickest to shrink come first: those with no random rule, and then those with the fewest rules.
func (s *searcher) byPromise(a, b *trial) int {
	cost := func(t *trial) int {
		switch {
		case !s.Run.Live:
			return 0
		case slices.ContainsFunc(t.Faults, faults.Rule.Random):
			return math.MaxInt
		}
		return len(t.Faults)
	}
	return cmp.Or(cmp.Compare(cost(a), cost(b)), cmp.Compare(a.index, b.index))
}

// confirmAloneAndShrink shrinks a live failure that came beside other runs, if it comes again without them.
// If it only sometimes does, a third of the time for shrinking goes to finding a seed with which it always does.
func (h *hits) confirmAloneAndShrink(ctx context.Context, found *trial) error {
	best, err := h.confirmAlone(ctx, found)
	if best.failed == 0 {
		if best.of > 0 { // or it was interrupted
			h.result.Unconfirmed = append(h.result.Unconfirmed, Sighting{found.Seed, found.run.Failure})
		}
		return err
	}
	start := time.Now()
	h.until = start.Add(h.ShrinkFor / 3)
	for err == nil && !best.always() && !h.KeepGoing && !h.late() {
		h.note(fmt.Sprintf("Seed %d fails in only %d of %d runs. Looking for a more reliable one.", best.Seed, best.failed, best.of))
		other := h.next(ctx)
		if other == nil {
			break
		}
		if best.Found.Matches(other.run.Failure) {
			if other, err = h.confirmAlone(ctx, other); other.failed > best.failed {
				best = other
			}
		}
	}
	h.until = time.Time{}
	k := h.newShrinker(best)
	k.confirmed = &trial{Case: k.recordings[2], run: best.run, tally: best.tally}
	k.keep(k.confirmed)
	k.steady = false // its simpler forms have yet to show that
	if err != nil {
		return err
	}
	return k.shrink(ctx, max(h.ShrinkFor-time.Since(start), h.ShrinkFor/2))
}

func (h *hits) confirmAlone(ctx context.Context, found *trial) (*trial, error) {
	h.note(fmt.Sprintf("Seed %d failed. Running it again with little else running.", found.Seed))
	again := retrial(found)
	return again, h.sample(ctx, again, h.copies(again.Case), min(h.Trials, h.quietJobs()), never)
}
