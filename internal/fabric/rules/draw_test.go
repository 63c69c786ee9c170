package rules_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/internal/fabric/flows"
	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/units"
)

const samples = 100_000

// near fails unless got is within four standard deviations of mean.
func near(t *testing.T, what string, got, mean, variance float64) {
	t.Helper()
	if bound := 4 * math.Sqrt(variance); math.Abs(got-mean) > bound {
		t.Errorf("%s is %g, want %g within %g", what, got, mean, bound)
	}
}

func share(c units.Chance) float64 { return float64(c) / float64(units.Always) }

func TestRatesOfRandomFaults(t *testing.T) {
	for _, chance := range []units.Chance{0, units.Percent / 10, 5 * units.Percent, 50 * units.Percent, units.Always} {
		for _, rule := range []faults.Rule{
			{Loss: &faults.Loss{Rate: chance}}, {Reorder: &chance}, {Duplicate: &faults.Duplicate{Rate: chance}}, {Corrupt: &chance},
		} {
			e, hits, p := start(t, 7, rule), 0, share(chance)
			for seq := range samples {
				if v := judge(e, 0, data(seq)); v.DroppedBy != nil || v.FlipBit != 0 || len(v.Steps) > 0 {
					hits++
				}
			}
			near(t, rule.String(), float64(hits), samples*p, samples*p*(1-p))
			if s := e.Rules(0)[0]; s.Matched != samples || s.Applied != uint64(hits) {
				t.Errorf("%v: counted %d and %d for %d hits", rule, s.Matched, s.Applied, hits)
			}
		}
	}
}

func TestRateAndLengthOfBursts(t *testing.T) {
	for _, loss := range []faults.Loss{
		{Rate: 5 * units.Percent}, {Rate: 2 * units.Percent, Burst: 2}, {Rate: 5 * units.Percent, Burst: 8},
		{Rate: 40 * units.Percent, Burst: 50}, {Rate: 80 * units.Percent, Burst: 2},
	} {
		rule := faults.Rule{Loss: &loss}
		lost, runs := drops(start(t, 3, rule), samples), 0.0
		for i, seq := range lost {
			if i == 0 || lost[i-1] != seq-1 {
				runs++
			}
		}
		p := share(loss.Rate)
		length := max(float64(loss.Burst), 1/(1-p))
		correlation := 1 - 1/length/(1-p)
		near(t, "the loss of "+rule.String(), float64(len(lost)), samples*p, samples*p*(1-p)*(1+correlation)/(1-correlation))
		near(t, "the burst of "+rule.String(), float64(len(lost))/runs, length, length*(length-1)/runs)
	}
	for rate, want := range map[units.Chance]int{0: 0, units.Always: 100} {
		if lost := drops(start(t, 3, faults.Rule{Loss: &faults.Loss{Rate: rate, Burst: 8}}), 100); len(lost) != want {
			t.Errorf("%v in bursts loses %d of 100", rate, len(lost))
		}
	}
}

func TestJitterIsUniformAroundTheDelay(t *testing.T) {
	for delay, span := range map[time.Duration][2]time.Duration{10: {6, 14}, 1: {0, 5}} {
		e, counts := start(t, 1, faults.Rule{Delay: &delay, Jitter: new(time.Duration(4))}), map[time.Duration]float64{}
		for seq := range samples {
			counts[judge(e, 0, data(seq)).Steps[0].Wait]++
		}
		p := 1 / float64(span[1]-span[0]+1)
		for wait := span[0]; wait <= span[1]; wait++ {
			near(t, "the count of "+wait.String(), counts[wait], samples*p, samples*p*(1-p))
			delete(counts, wait)
		}
		if len(counts) > 0 {
			t.Errorf("waits outside %v: %v", span, counts)
		}
	}
}

func TestEachPartOfTheIdentityDrawsAfresh(t *testing.T) {
	half := faults.Rule{Name: "half", Loss: &faults.Loss{Rate: 50 * units.Percent}}
	renamed := half
	renamed.Name = "other"
	const frames = 10_000
	agreement := func(other *rules.Engine, change func(*flows.Frame)) (same float64) {
		e := start(t, 1, half)
		for seq := range frames {
			f := data(seq)
			if change(&f); (judge(e, 0, data(seq)).DroppedBy == nil) == (judge(other, 0, f).DroppedBy == nil) {
				same++
			}
		}
		return same
	}
	for part, change := range map[string]func(*flows.Frame){
		"from":    func(f *flows.Frame) { f.From = 2 },
		"to":      func(f *flows.Frame) { f.To = 2 },
		"conn":    func(f *flows.Frame) { f.Conn++ },
		"type":    func(f *flows.Frame) { f.Type = faults.ConnectRequest },
		"seq":     func(f *flows.Frame) { f.Seq++ },
		"attempt": func(f *flows.Frame) { f.Attempt++ },
	} {
		near(t, "agreement with another "+part, agreement(start(t, 1, half), change), frames/2, frames/4)
	}
	unchanged := func(*flows.Frame) {}
	near(t, "agreement with another seed", agreement(start(t, 2, half), unchanged), frames/2, frames/4)
	near(t, "agreement with another name", agreement(start(t, 1, renamed), unchanged), frames/2, frames/4)
	near(t, "agreement with other ports and size",
		agreement(start(t, 1, half), func(f *flows.Frame) { f.FromPort, f.ToPort, f.Size = 5, 6, 999 }), frames, 0)
}

func TestBurstsDoNotDependOnWhichFramesCome(t *testing.T) {
	rule := faults.Rule{Loss: &faults.Loss{Rate: 20 * units.Percent, Burst: 8}}
	lost, e := drops(start(t, 5, rule), 5000), start(t, 5, rule)
	for _, seq := range rand.New(rand.NewPCG(1, 2)).Perm(5000)[:2000] {
		if _, want := slices.BinarySearch(lost, seq); (judge(e, 0, data(seq)).DroppedBy != nil) != want {
			t.Fatalf("frame %d fares differently out of order", seq)
		}
	}
}

func TestRulesTogetherDropWhatEachDropsAlone(t *testing.T) {
	given := []faults.Rule{
		{Loss: &faults.Loss{Rate: 10 * units.Percent}},
		{Name: "bursts", Loss: &faults.Loss{Rate: 10 * units.Percent, Burst: 4}},
		{Name: "few", Loss: &faults.Loss{Rate: 30 * units.Percent}, Count: 20},
		{Drop: true, Match: faults.Match{Every: 7}},
		{Drop: true, Match: faults.Match{Nth: 100}},
	}
	property.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		chosen := rapid.Permutation(given).Draw(t, "order")[:rapid.IntRange(1, len(given)).Draw(t, "kept")]
		var want []int
		for _, rule := range chosen {
			want = append(want, drops(start(t, seed, rule), 300)...)
		}
		slices.Sort(want)
		if got := drops(start(t, seed, chosen...), 300); !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("together they drop %v, alone %v", got, want)
		}
	})
}
