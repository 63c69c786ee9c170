package search

import (
	"cmp"
	"context"
)

// replaceBudget bounds the frames that replace simulates, to about a second's worth.
const replaceBudget = 250_000

// replace looks for a smaller set of faults that gives the same failure.
//
// Shrinking only removes faults, so it keeps those whose only effect is to shift a later fault onto the
// frame that matters. In a short run it is cheap to try every placement of fewer faults.
func (s *searcher) replace(ctx context.Context) error {
	find := *s.result.Find
	bare := find.Case
	bare.Faults = nil
	if find.Faults < 2 {
		return nil
	}
	clean, err := bare.Run(ctx, s.Run)
	if err != nil {
		return err
	}
	var placeErr error
	cases := s.placements(ctx, bare, min(find.Faults-1, affordable(int(clean.Frames.Sent))), Shard{}, &placeErr)
	smaller, err := s.first(cases, func(t *trial) error { return s.repeat(ctx, t) }, func(*trial) {})
	if smaller != nil {
		s.keep(smaller.Case, smaller.run, find.Recorded)
	}
	return cmp.Or(err, placeErr)
}

// affordable returns the most faults whose placements all fit in the budget.
func affordable(frames int) (faults int) {
	choices := len(placeable) * frames
	for cost := frames * choices; faults < frames && cost <= replaceBudget; cost = cost * choices / (faults + 1) {
		faults++
	}
	return faults
}
