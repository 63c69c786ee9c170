package main

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"
	"strconv"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/via"
)

// underWay is how many writes are posted at a time, by all threads together.
// Otherwise more threads would win just by filling the network better.
const underWay = 1024

// writes streams RDMA writes on one VI from the first node to the second. No
// built-in workload can share its VI among threads, or its NIC with idle VIs.
func writes(s settings, n *node.Node) error {
	if s.Threads < 1 || s.Threads > underWay || s.Count < underWay {
		return fmt.Errorf("the count must be at least %d, and the threads from 1 to that", underWay)
	}
	provider, err := n.OpenNIC(via.Config{})
	if err != nil {
		return err
	}
	memory, err := provider.Register(make([]byte, s.Size), via.MemAttributes{RDMAWrite: true})
	if err != nil {
		return err
	}
	own, err := json.Marshal(memory.Remote(0))
	if err != nil {
		return err
	}
	write := &via.Descriptor{Op: via.OpWrite, Segments: []via.Segment{memory.Segment(0, s.Size)}}
	if err := json.Unmarshal(n.Exchange(own)[1], &write.Remote); err != nil {
		return err
	}
	var vi *via.VI
	for i := range s.Idle + 1 {
		if vi, err = connect(n, provider, strconv.Itoa(i)); err != nil {
			return err
		}
	}
	s.Count -= s.Count % s.Threads
	return s.timeOnFirst(n, func() error {
		if n.Index() == 0 {
			n.Parallel("writer", s.Threads, func(int) error { return post(vi, write, underWay/s.Threads, s.Count/s.Threads) })
		}
		return nil
	})
}

// connect returns a VI to the other of two nodes, which must ask for the same name.
func connect(n *node.Node, provider *via.NIC, name string) (*via.VI, error) {
	vi, err := provider.NewVI(via.VIAttributes{Reliability: via.ReliableDelivery, RDMAWrite: true}, nil, nil)
	if err != nil {
		return nil, err
	}
	if err := vi.ConnectPeer(name, via.Address{Host: n.Hosts()[1-n.Index()].Addr, Discriminator: name}, via.Forever); err != nil {
		return nil, err
	}
	_, err = vi.PeerWait()
	return vi, err
}

// post posts count descriptors like model, and keeps depth of them under way.
func post(vi *via.VI, model *via.Descriptor, depth, count int) (err error) {
	for i := 0; i < count+depth && err == nil; i++ {
		var d *via.Descriptor
		if i < depth {
			d = &via.Descriptor{Op: model.Op, Segments: model.Segments, Remote: model.Remote}
		} else {
			d, err = vi.SendWait(via.Forever)
		}
		if i < count && err == nil {
			err = vi.PostSend(d)
		}
	}
	return err
}

// allocations runs the stream workload once to fill the pools, and then twice
// more. What the longer run allocates beyond the shorter is what the steady path
// does. A live node counts its own process, and a simulated one the fabric too.
func allocations(s settings, n *node.Node) error {
	const longer = 3
	debug.SetGCPercent(-1) // a collection would empty the pools again
	var counts []float64
	for _, count := range []int{s.Count, s.Count, longer * s.Count} {
		stream, err := workloads.Config{Name: "stream", Options: map[string]string{"size": strconv.Itoa(s.Size), "count": strconv.Itoa(count)}}.Program()
		if err != nil {
			return err
		}
		n.Barrier()
		before := mallocs()
		if err := stream(n); err != nil {
			return err
		}
		n.Barrier()
		counts = append(counts, mallocs()-before)
	}
	n.Metric(n.Name()+"_per_message", (counts[2]-counts[1])/float64((longer-1)*s.Count))
	return nil
}

func mallocs() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Mallocs)
}
