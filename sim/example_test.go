package sim_test

import (
	"fmt"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/via"
)

// A program that trusts an unreliable VI deadlocks when one frame is lost.
func ExampleRun() {
	greet := func(n *node.Node) error {
		nic, err := n.OpenNIC(via.Config{})
		if err != nil {
			return err
		}
		vi, err := nic.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil)
		if err != nil {
			return err
		}
		if err := vi.PostRecv(&via.Descriptor{}); err != nil {
			return err
		}
		other := via.Address{Host: n.Hosts()[1-n.Index()].Addr}
		if err := vi.ConnectPeer("", other, time.Second); err != nil {
			return err
		}
		if _, err := vi.PeerWait(); err != nil {
			return err
		}
		if err := vi.PostSend(&via.Descriptor{}); err != nil {
			return err
		}
		_, err = vi.RecvWait(via.Forever)
		n.Barrier()
		return err
	}

	result, err := sim.Run(sim.Config{
		Topology: topology.Config{Nodes: topology.Numbered(2)},
		Faults:   []faults.Rule{{Name: "one", From: []string{"n1"}, Match: faults.Match{Type: faults.Data}, Drop: true}},
	}, greet)
	fmt.Println(result.Failure, err)
	// Output: deadlock: on n1, main waits for the other nodes at a barrier; on n2, main waits for a message <nil>
}
