package node_test

import (
	"fmt"
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
)

// A program takes its tasks, queues and clock from its node. An hour of it
// takes no time in the simulator.
func ExampleProgram() {
	program := func(n *node.Node) error {
		alarms := node.NewQueue[string](n)
		n.Go("clock", func() error {
			n.Sleep(time.Duration(1+n.Index()) * time.Hour)
			alarms.Put("ring")
			return nil
		})
		if alarm, came := alarms.Take(90 * time.Minute); came {
			fmt.Println(n.Name(), alarm, n.Now())
			return nil
		}
		return node.Failf(node.Timeout, "no alarm by %v", n.Now())
	}

	result, err := sim.Run(sim.Config{Topology: topology.Config{Nodes: topology.Numbered(2)}, Timeout: 24 * time.Hour}, program)
	fmt.Println(result.Failure, err)
	// Output:
	// n1 ring 1h0m0s
	// timeout on n2: no alarm by 1h30m0s <nil>
}
