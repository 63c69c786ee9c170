package faults_test

import (
	"fmt"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via/wire"
)

func ExampleEngine() {
	network, _ := topology.Build(topology.Config{Nodes: topology.Numbered(2)}, topology.LinkSettings{})
	engine, _ := faults.NewEngine(network, 0, 1, []faults.Rule{{Name: "third", Match: faults.Match{Every: 3}, Drop: true}})
	for seq := range wire.Seq(7) {
		frame := faults.Frame{From: 0, To: 1, Protocol: faults.ProtocolVIA, Type: wire.Data, Conn: 1, Seq: seq, Attempt: 1}
		if v := engine.Judge(0, &frame, network.Uplink(0).Cable(), true); v != nil && v.DroppedBy != nil {
			fmt.Println("dropped", seq)
		}
	}
	// Output:
	// dropped 2
	// dropped 5
}

func ExampleRule_String() {
	fmt.Println(faults.Rule{
		Name: "lossy", From: []string{"n1"}, To: []string{"n2", "n3"},
		Match: faults.Match{Type: wire.Data}, Loss: &faults.Loss{Rate: units.Percent / 2},
	})
	// Output: {name: lossy, from: n1, to: [n2, n3], match: {type: data}, loss: 0.5%}
}

func ExampleNameRules() {
	rules := []faults.Rule{
		{Loss: &faults.Loss{Rate: units.Percent}},
		{From: []string{"n1"}, Delay: new(time.Millisecond)},
		{Match: faults.Match{Type: wire.Data, Seq: new(wire.Seq(17))}, Drop: true},
	}
	faults.NameRules(rules)
	fmt.Println(rules[0].Name, rules[1].Name, rules[2].Name)
	// Output: loss delay-from-n1 drop-data-seq-17
}
