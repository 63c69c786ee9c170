package scenarios_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
)

func ExampleParseRule() {
	fmt.Println(scenarios.ParseRule("{from: n1, loss: 1%}", map[string]string{"loss": "2%", "to": "n2,n3", "match": "{type: ack}"}))
	// Output: {from: n1, to: [n2, n3], match: {type: ack}, loss: 2%} <nil>
}

func TestMistakesInARuleNameTheirSource(t *testing.T) {
	for _, test := range []struct {
		flags map[string]string
		mistake
	}{
		{nil, mistake{"", "the rule has no action", "loss, drop"}},
		{map[string]string{"from": "n1"}, mistake{"", "the rule has no action", "loss, drop"}},
		{nil, mistake{"los: 1%", "RULE: los: unknown key", `"loss"?`}},
		{nil, mistake{"drop", "RULE: expected keys and values", "from, to"}},
		{map[string]string{"loss": "0.1"}, mistake{"", `--loss 0.1: loss: "0.1" has no unit`, "0.1%"}},
		{map[string]string{"gap": "2", "loss": "1%"}, mistake{"", "--gap 2: gap: ", "reorder"}},
		{map[string]string{"loss": "1%"}, mistake{"{gap: 2}", "RULE: gap: ", "reorder"}},
	} {
		_, err := scenarios.ParseRule(test.source, test.flags)
		test.check(t, err)
	}
}

func TestEveryFieldOfARuleIsAKeyWithHelp(t *testing.T) {
	keys := scenarios.RuleKeys()
	if fields := reflect.TypeFor[faults.Rule]().NumField(); len(keys) != fields {
		t.Errorf("%d keys for %d fields", len(keys), fields)
	}
	for _, key := range keys {
		if key.Help == "" || key.Switch != (key.Name == "one_way" || key.Name == "drop" || key.Name == "reset" || key.Name == "legacy_draws") {
			t.Errorf("got %+v", key)
		}
	}
}
