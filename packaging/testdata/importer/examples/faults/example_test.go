package faults_test

import (
	"fmt"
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
