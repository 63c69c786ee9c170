package forward

import (
	"slices"
	"time"

	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/sched"
)

const (
	noOwner = -1
	// idleTimeout is how long a node must be silent before its spare ring may go to another.
	idleTimeout = time.Second
	// samples is how many frames of a backlog are looked at to find who caused it.
	samples = 16
)

// balancer moves a node that is filling a shared ring to a spare one, before its
// neighbours lose frames. A ring for every node would take too much memory, and
// seconds to free.
type balancer struct {
	// threshold is the backlog, in frames, at which a ring counts as congested.
	threshold int
	// owners has the node that uses each spare ring, or noOwner.
	owners []int
	// During a move, the new ring is not read until the node's last frame has been
	// taken from the old ring. That keeps its frames in order.
	from, to *rxRing
	// steered is set once the kernel sends the node's frames to the new ring.
	// last is the old ring's count of arrivals at that moment.
	steered bool
	last    uint32
}

// holds reports whether a ring must wait for a move to end.
func (b *balancer) holds(in *rxRing) bool {
	if in == b.to && b.steered && b.from.reached(b.last) {
		b.from, b.to, b.steered = nil, nil, false
	}
	return in == b.to
}

// rebalance starts a move, if the ring is congested and a spare one is free.
func (l *Loop) rebalance(in *rxRing) {
	b := &l.balancer
	if b.owners == nil || b.to != nil {
		return
	}
	node, found := b.heaviestSender(in)
	if alone := node%sharedRings+sharedRings >= len(l.nodes); !found || alone || slices.Contains(b.owners, node) {
		return
	}
	for k, owner := range b.owners {
		spare := &l.rxRings[sharedRings+k]
		if owner == noOwner || !spare.ring.Ready() && in.used.Sub(spare.used) > idleTimeout {
			_ = spare.count(l.lost) // the last owner's drops; it does not fail on an open socket
			b.owners[k], b.from, b.to = node, in, spare
			spare.chargedTo, spare.used = node, in.used
			go l.steer(node, slices.Clone(b.owners))
			return
		}
	}
}

// heaviestSender returns a node that sent at least a quarter of a congested ring's backlog.
func (b *balancer) heaviestSender(in *rxRing) (node int, found bool) {
	var senders [samples]int
	for i := range senders {
		ifindex, filled := in.ring.Ahead(b.threshold * (samples - i) / samples)
		if !filled {
			return 0, false
		}
		senders[i] = ifindex - machine.FirstIfindex
	}
	slices.Sort(senders[:])
	for i, sender := range senders[samples/4-1:] {
		if sender == senders[i] && sender >= 0 {
			return sender, true
		}
	}
	return 0, false
}

// steer redirects a node's frames. It has its own goroutine, since the kernel takes milliseconds.
func (l *Loop) steer(node int, owners []int) {
	// If this fails, for want of memory, the node stays where it is.
	_ = l.rxRings[0].socket.Steer(machine.FirstIfindex, sharedRings, owners)
	_ = l.do(func(*fabric.Fabric, sched.Time) error {
		b := &l.balancer
		b.from.chargedTo = node
		err := b.from.count(l.lost)
		b.steered, b.last = true, b.from.arrived
		return err
	})
}
