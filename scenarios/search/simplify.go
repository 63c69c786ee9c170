package search

import (
	"context"
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
)

// simplify gives each outage fewer nodes, a shorter window and a rounder start. It reports whether any changed.
// It takes only cases that always fail, so it may also mend a live case that only sometimes does.
func (k *shrinker) simplify(ctx context.Context) (changed bool) {
	steady := k.steady
	k.steady = true
	defer func() { k.steady = steady || changed }()
	for i := range k.best.Faults {
		if rule := k.best.Faults[i]; !isOutage(rule) || rule.Period != 0 {
			continue
		}
		adopt := func(variants func(faults.Rule) []faults.Rule, withMargin bool) bool {
			before := k.best
			k.adoptWith(ctx, slices.Values(replaced(before.Case, i, variants(before.Faults[i]))), withMargin)
			adopted := before.Faults[i].String() != k.best.Faults[i].String()
			changed = changed || adopted
			return adopted
		}
		for more := true; more; {
			more = adopt(smallerGroups, false)
		}
		// Live, a second round would take long and gain little.
		for more := true; more; {
			more = adopt(k.windows, k.Run.Live) && !k.Run.Live
		}
		adopt(rounderStarts, k.Run.Live)
	}
	return changed
}

// replaced returns c with each of the variants in place of one rule.
func replaced(c scenarios.Case, index int, variants []faults.Rule) (cases []scenarios.Case) {
	for _, variant := range variants {
		c.Faults = slices.Clone(c.Faults)
		c.Faults[index] = variant
		cases = append(cases, c)
	}
	return cases
}

// smallerGroups returns r with each of its nodes left out, and with each group of a partition left out.
func smallerGroups(r faults.Rule) (variants []faults.Rule) {
	vary := func(group []string, set func(*faults.Rule, []string)) {
		for i := 0; i < len(group) && len(group) > 1; i++ {
			variant := r
			set(&variant, slices.Concat(group[:i], group[i+1:]))
			if variant.Validate() == nil {
				variants = append(variants, variant)
			}
		}
	}
	vary(r.Crash, func(v *faults.Rule, nodes []string) { v.Crash = nodes })
	vary(r.Pause, func(v *faults.Rule, nodes []string) { v.Pause = nodes })
	vary(r.Isolate, func(v *faults.Rule, nodes []string) { v.Isolate = nodes })
	vary(r.From, func(v *faults.Rule, nodes []string) { v.From = nodes })
	vary(r.To, func(v *faults.Rule, nodes []string) { v.To = nodes })
	for i, group := range r.Partition {
		if len(r.Partition) > 2 {
			variant := r
			variant.Partition = slices.Concat(r.Partition[:i], r.Partition[i+1:])
			variants = append(variants, variant)
		}
		vary(group, func(v *faults.Rule, nodes []string) {
			v.Partition = slices.Clone(r.Partition)
			v.Partition[i] = nodes
		})
	}
	return variants
}

// windows returns r with round lengths, the shortest first, each keeping r's start and then its end. Live,
// r itself and longer windows come last, for a window that is only just long enough.
func (k *shrinker) windows(r faults.Rule) (variants []faults.Rule) {
	shortest, longest := max(k.elapsed/1000, time.Microsecond), r.For-1
	if k.Run.Live {
		shortest, longest = r.For/5, k.doubled(r.For)
	}
	var lengths []time.Duration
	for unit := lastDigit(shortest, 1); unit <= longest && unit <= time.Hour; unit *= 10 {
		lengths = append(lengths, unit, 2*unit, 3*unit, 5*unit)
	}
	if k.Run.Live && r.For > 0 {
		lengths = append(lengths, roundDown(r.For, 2), longest)
	}
	slices.Sort(lengths)
	for _, length := range slices.Compact(lengths) {
		if length < shortest || length > longest {
			continue
		}
		variant := r
		variant.For = length
		variants = append(variants, variant)
		if length < r.For && !k.Run.Live {
			variant.At += r.For - length
			variants = append(variants, variant)
		}
	}
	return variants
}

// doubled returns a longer window, within what the case's hunt allows.
func (k *shrinker) doubled(length time.Duration) time.Duration {
	longer := roundDown(2*length, 2)
	if h := k.best.Hunt; h != nil && h.For != nil {
		longer = min(longer, h.For.Last)
	}
	return max(longer, length)
}

// rounderStarts returns r with starts that have fewer digits, the roundest first.
func rounderStarts(r faults.Rule) (variants []faults.Rule) {
	at := r.At
	if r.At = 0; at > 0 && r.For > 0 {
		variants = append(variants, r)
	}
	for digits := 1; roundDown(at, digits) != at && digits <= 3; digits++ {
		for _, r.At = range []time.Duration{roundDown(at, digits), roundDown(at, digits) + lastDigit(at, digits)} {
			if !slices.ContainsFunc(variants, func(v faults.Rule) bool { return v.At == r.At }) {
				variants = append(variants, r)
			}
		}
	}
	return variants
}

// resized returns c with the length of each outage changed.
func resized(c scenarios.Case, resize func(time.Duration) time.Duration) scenarios.Case {
	c.Faults = slices.Clone(c.Faults)
	for i, rule := range c.Faults {
		if isOutage(rule) && rule.For > 0 && rule.Period == 0 {
			c.Faults[i].For = resize(rule.For)
		}
	}
	return c
}
