package main

import (
	"errors"
	"slices"
	"strings"
)

// A result is what came of a row.
type result struct {
	Section  string  `json:"section"`
	Work     string  `json:"work"`
	Unit     string  `json:"unit"`
	Vianet   *spread `json:"vianet,omitzero"`
	BaseName string  `json:"base_name,omitzero"`
	Base     *spread `json:"base,omitzero"`
	// Ratio is how many times better vianet was than the base in the same round.
	Ratio  *spread `json:"ratio,omitzero"`
	Target string  `json:"target,omitzero"`
	Met    *bool   `json:"met,omitzero"`
	// Missing lists the Debian packages for want of which a side was skipped.
	Missing string `json:"missing,omitzero"`
	Error   string `json:"error,omitzero"`
}

// A spread sums up the rounds.
type spread struct {
	Median float64   `json:"median"`
	Min    float64   `json:"min"`
	Max    float64   `json:"max"`
	Rounds []float64 `json:"rounds"`
}

// spreadOf returns nil for no rounds.
func spreadOf(rounds []float64) *spread {
	n := len(rounds)
	if n == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(rounds))
	return &spread{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1], Rounds: rounds}
}

// ratios returns how many times better a is than b in each round. Only positive figures have any.
func (u unit) ratios(a, b []float64) (ratios []float64) {
	if len(a) != len(b) || slices.ContainsFunc(slices.Concat(a, b), func(figure float64) bool { return figure <= 0 }) {
		return nil
	}
	if u.lowerIsBetter {
		a, b = b, a
	}
	for i := range a {
		ratios = append(ratios, a[i]/b[i])
	}
	return ratios
}

// judge compares the rounds of the two sides. A ratio is judged by its median,
// and a bound must hold in every round.
func (r row) judge(subject, base []float64, errs ...error) result {
	res := result{
		Section: r.section, Work: r.work, Unit: r.unit.name, BaseName: r.base.label,
		Vianet: spreadOf(subject), Base: spreadOf(base), Ratio: spreadOf(r.unit.ratios(subject, base)),
	}
	for _, err := range errs {
		if missing, ok := errors.AsType[missingError](err); ok {
			res.Missing = strings.TrimSpace(res.Missing + " " + missing.packages)
		} else if err != nil && res.Error == "" {
			res.Error = err.Error()
		}
	}
	switch t := r.target; {
	case t.ratio != 0:
		res.Target = plain(t.ratio) + "x"
		if res.Ratio != nil {
			res.Met = new(res.Ratio.Median >= t.ratio)
		}
	case t.least != nil:
		res.Target = "at least " + plain(*t.least) + " " + res.Unit
		if res.Vianet != nil {
			res.Met = new(res.Vianet.Min >= *t.least)
		}
	case t.most != nil:
		res.Target = "at most " + plain(*t.most) + " " + res.Unit
		if res.Vianet != nil {
			res.Met = new(res.Vianet.Max <= *t.most)
		}
	}
	return res
}
