package fabric

import (
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

// Counters returns the sum over all nodes.
func (f *Fabric) Counters() trace.Counters {
	var sum trace.Counters
	for i := range f.nodes {
		sum.Add(&f.nodes[i].counters)
	}
	return sum
}

// NodeCounters returns the counters of one node.
func (f *Fabric) NodeCounters(node int) trace.NodeCounters {
	return trace.NodeCounters{Counters: f.nodes[node].counters, Received: f.nodes[node].received}
}

// LinkCounters returns the counters of one of the topology's Cables: from its
// first end, and from its second.
func (f *Fabric) LinkCounters(cable int) (both [2]trace.LinkCounters) {
	for side := range both {
		if l := f.lanes[topology.Hop(2*cable+side)]; l != nil {
			both[side] = l.counters
		}
	}
	return both
}

// InFlight returns how many frames are inside.
func (f *Fabric) InFlight() int { return f.inFlight }

// CountUnplanned counts frames that the driver or the kernel lost on their way
// to or from a node.
func (f *Fabric) CountUnplanned(node int, frames uint64) { f.nodes[node].counters.Unplanned += frames }

// EarlierUnplanned returns the unplanned loss that Begin has taken off the counters.
func (f *Fabric) EarlierUnplanned() uint64 { return f.earlierUnplanned }
