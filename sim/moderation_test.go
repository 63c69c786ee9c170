package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/via"
)

// oneWay sends long unreliable messages from the first node to the second, and then calls both.
func oneWay(t *testing.T, messages int, then func(*node.Node, *via.VI)) {
	t.Helper()
	const size = 1400
	result, err := sim.Run(sim.Config{Topology: topology.Config{Nodes: []topology.Node{{Name: "a"}, {Name: "b"}}}}, func(n *node.Node) error {
		nic := must.Get(n.OpenNIC(via.Config{}))
		vi := must.Get(nic.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil))
		region := must.Get(nic.Register(make([]byte, size), via.MemAttributes{}))
		post := vi.PostSend
		if n.Index() == 1 {
			post = vi.PostRecv
		}
		must.Get(0, vi.ConnectPeer("x", via.Address{Host: n.Hosts()[1-n.Index()].Addr, Discriminator: "x"}, time.Second))
		must.Get(vi.PeerWait())
		if n.Index() == 0 {
			n.Barrier()
		}
		for range messages {
			must.Get(0, post(&via.Descriptor{Segments: []via.Segment{region.Segment(0, size)}}))
		}
		if n.Index() == 1 {
			n.Barrier()
		}
		for i := 0; i < messages && n.Index() == 0; i++ {
			must.Get(vi.SendWait(time.Second))
		}
		then(n, vi)
		n.Barrier()
		return nil
	})
	if err != nil || result.Failure != nil {
		t.Fatal(err, result.Failure)
	}
}

func TestOnlyAStreamArrivesInBatches(t *testing.T) {
	var arrivals []time.Duration
	oneWay(t, 200, func(n *node.Node, vi *via.VI) {
		for n.Index() == 1 && len(arrivals) < 200 {
			must.Get(vi.RecvWait(time.Second))
			arrivals = append(arrivals, n.Now())
		}
	})
	if first := slices.Compact(slices.Clone(arrivals[:15])); len(first) != 15 {
		t.Errorf("the first 15 messages came at %v", first)
	}
	// Each frame takes 1.18 µs, so a batch has at least 12.
	if later := slices.Compact(arrivals[70:]); len(later) > 130/12+2 {
		t.Errorf("the last 130 came at %v", later)
	}
}

func TestABarrierWaitsForAStreamsLastFrames(t *testing.T) {
	for messages := 20; messages < 40; messages++ {
		oneWay(t, messages, func(n *node.Node, vi *via.VI) {
			n.Barrier()
			for i := 0; i < messages && n.Index() == 1; i++ {
				must.Get(vi.RecvDone())
			}
		})
	}
}
