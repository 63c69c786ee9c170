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
func (k *shrinker) replace(ctx context.Context) {
	bare, count := k.best.Case, len(k.best.Faults)
	bare.Faults = nil
	if count < 2 || k.err != nil {
		return
	}
	clean, err := bare.Run(ctx, k.Run)
	if err == nil {
		k.adopt(ctx, k.placements(ctx, bare, min(count-1, affordable(int(clean.Frames.Sent))), Shard{}, &err))
	}
	k.err = cmp.Or(k.err, err)
}

// affordable returns the most faults whose placements all fit in the budget.
func affordable(frames int) (faults int) {
	choices := len(placeable) * frames
	for cost := frames * choices; faults < frames && cost <= replaceBudget; cost = cost * choices / (faults + 1) {
		faults++
	}
	return faults
}
