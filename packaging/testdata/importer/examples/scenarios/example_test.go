package scenarios_test

import (
	"fmt"

	"github.com/vianet/vianet/scenarios"
)

func ExampleLoad() {
	scenario, err := scenarios.Load("multivisend", scenarios.Overrides{Case: "lossy", Set: []string{"faults.lossy.loss=2%"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	lossy := scenario.Cases[0]
	fmt.Println(lossy.Faults[0].Loss.Rate, lossy.Workload.Options["reliability"], lossy.Timeout)
	// Output: 2% unreliable 1m0s
}

func ExampleParse() {
	_, err := scenarios.Parse("my.yaml", []byte("faults:\n  - {from: n1, los: 1%}\n"), scenarios.Overrides{})
	fmt.Println(err)
	// Output:
	// my.yaml:2:16: faults[0].los: unknown key
	//   hint: did you mean "loss"?
}

func ExampleParseRule() {
	fmt.Println(scenarios.ParseRule("{from: n1, loss: 1%}", map[string]string{"loss": "2%", "to": "n2,n3", "match": "{type: ack}"}))
	// Output: {from: n1, to: [n2, n3], match: {type: ack}, loss: 2%} <nil>
}

func ExampleScenario_YAML() {
	const file = `{"nodes": 3, "cases": [{"name": "clean"}, {"name": "slow", "faults": [{"delay": "1500 µs"}]}]}`
	scenario, err := scenarios.Parse("my.json", []byte(file), scenarios.Overrides{})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%s", scenario.YAML())
	// Output:
	// version: 1
	// seed: 1
	// nodes: 3
	// timeout: 60s
	// expect: pass
	// cases:
	//   - {name: clean}
	//   - {name: slow, faults: [{name: delay, delay: 1.5ms}]}
}
