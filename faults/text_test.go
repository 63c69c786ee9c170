package faults_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/units"
)

func ExampleRule_String() {
	fmt.Println(faults.Rule{
		Name: "lossy", From: []string{"n1"}, To: []string{"n2", "n3"},
		Match: faults.Match{Type: faults.Data}, Loss: &faults.Loss{Rate: units.Percent / 2},
	})
	// Output: {name: lossy, from: n1, to: [n2, n3], match: {type: data}, loss: 0.5%}
}

func ExampleNameRules() {
	rules := []faults.Rule{
		{Loss: &faults.Loss{Rate: units.Percent}},
		{From: []string{"n1"}, Delay: new(time.Millisecond)},
		{Match: faults.Match{Type: faults.Data, Seq: new(faults.Seq(17))}, Drop: true},
	}
	faults.NameRules(rules)
	fmt.Println(rules[0].Name, rules[1].Name, rules[2].Name)
	// Output: loss delay-from-n1 drop-data-seq-17
}

func namedRules(rules ...faults.Rule) []string {
	rules = slices.Clone(rules)
	faults.NameRules(rules)
	var names []string
	for _, rule := range rules {
		names = append(names, rule.Name)
	}
	return names
}

func lossFrom(percent units.Chance, from ...string) faults.Rule {
	return faults.Rule{From: from, Loss: &faults.Loss{Rate: percent * units.Percent}}
}

func TestDefaultNamesAreUniqueInAnyOrder(t *testing.T) {
	rules := []faults.Rule{
		lossFrom(1), lossFrom(2), lossFrom(2), lossFrom(2), lossFrom(1, "n1"),
		{Name: "loss-from-n1", Drop: true},
	}
	forward := namedRules(rules...)
	slices.Reverse(rules)
	backward := namedRules(rules...)
	if forward[0] != backward[5] || forward[4] != backward[1] || forward[5] != "loss-from-n1" {
		t.Errorf("names depend on the order: %q, then %q", forward, backward)
	}
	slices.Sort(forward)
	slices.Sort(backward)
	if !slices.Equal(forward, backward) || len(slices.Compact(forward)) != len(rules) {
		t.Errorf("names are not the same unique ones: %q, then %q", forward, backward)
	}
}

func TestDefaultNameSurvivesOtherRulesAndOtherRates(t *testing.T) {
	long := []string{"a-node-with-a-long-name", "and-another-like-it"}
	together := namedRules(lossFrom(1, "n1"), lossFrom(1, long...))
	alone := slices.Concat(namedRules(lossFrom(5, "n1")), namedRules(lossFrom(5, long...)))
	if !slices.Equal(together, alone) || len(alone[1]) > 32 {
		t.Errorf("named %q together and %q alone", together, alone)
	}
}

// A name seeds a rule's draws, so a change to one would change the runs of saved files.
func TestDigestsInNamesNeverChange(t *testing.T) {
	got := namedRules(lossFrom(1), lossFrom(2), lossFrom(2))
	if want := []string{"loss-d69370c9d5", "loss-9beb86ff61", "loss-9beb86ff61-2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
