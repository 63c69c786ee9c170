package search

import (
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/units"
)

// mixes reports whether a hunt of c adds a random mix of faults. It does unless the case has random rules
// of its own. Shaping, timed and placed rules stay in force beside the mix.
func (s *searcher) mixes(c scenarios.Case) bool {
	return s.Exhaustive == 0 && !slices.ContainsFunc(c.Faults, faults.Rule.Random)
}

// withMix returns a case's own rules, and then the seed's mix.
func withMix(own []faults.Rule, seed uint64, lasts time.Duration) []faults.Rule {
	rules := slices.Clip(own)
	for _, rule := range mixOf(seed, lasts) {
		for slices.ContainsFunc(own, func(r faults.Rule) bool { return r.Name == rule.Name }) {
			rule.Name = "mix-" + rule.Name
		}
		rules = append(rules, rule)
	}
	return rules
}

// mixOf returns the faults that a hunt chooses for one run. Each kind is
// in half of the runs, since one kind can hide the bugs that another would
// show. None is so harsh that a sound protocol has to give up, and all end in
// time for a program that they merely slow down to finish.
func mixOf(seed uint64, lasts time.Duration) []faults.Rule {
	d := generator{seed: seed}
	chance := func() units.Chance {
		return pick(&d, units.Percent/2, 2*units.Percent, 5*units.Percent, 20*units.Percent)
	}
	wait := func() time.Duration {
		return pick(&d, 20*time.Microsecond, time.Millisecond, 3*time.Millisecond, 20*time.Millisecond)
	}
	all := []faults.Rule{
		{Name: "loss", Loss: &faults.Loss{Rate: chance(), Burst: pick(&d, 0, 0, 0, 3)}},
		{Name: "copy", Duplicate: &faults.Duplicate{Rate: chance(), After: wait()}},
		{Name: "reorder", Reorder: new(chance()), Gap: pick(&d, 1, 3, 8)},
		{Name: "hold", Hold: wait(), Match: faults.Match{Every: pick(&d, 2, 3, 7, 31)}},
		{Name: "corrupt", Corrupt: new(chance() / 4)},
		{Name: "jitter", Jitter: new(wait() / 10)},
	}
	var rules []faults.Rule
	for len(rules) == 0 {
		for _, rule := range all {
			rule.For = max(lasts, time.Millisecond)
			if pick(&d, true, false) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// A generator draws random numbers with package mix, so that no upgrade of Go changes what a seed means.
type generator struct{ seed, draws uint64 }

func pick[T any](d *generator, choices ...T) T {
	d.draws++
	return choices[mix.Pair(mix.String(d.seed, "mix"), d.draws)%uint64(len(choices))]
}
