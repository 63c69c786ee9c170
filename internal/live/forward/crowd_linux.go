package forward

import (
	"slices"
	"time"

	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/sched"
)

const (
	vacant = -1
	// tenure is how long a silent node keeps a spare ring that another needs.
	tenure = time.Second
	// samples is how many frames of a backlog are looked at to find who caused it.
	samples = 16
)

// crowd moves a node that is filling a shared ring to a spare one, before its
// neighbours lose frames. A ring for every node would take too much memory, and
// seconds to free.
type crowd struct {
	// frames is the backlog that makes a ring crowded.
	frames int
	// tenants has the node of each spare ring, or vacant.
	tenants []int
	// During a move, the ring that the node goes to is not read until the one
	// that it comes from has given up its last frame, which keeps them in order.
	from, to *inlet
	// steered is set once no more of them can come, and last is their count.
	steered bool
	last    uint32
}

// holds reports whether a ring must wait for a move to end.
func (c *crowd) holds(in *inlet) bool {
	if in == c.to && c.steered && c.from.reached(c.last) {
		c.from, c.to, c.steered = nil, nil, false
	}
	return in == c.to
}

// relieve starts a move, if the ring is crowded and a spare one can be had.
func (l *Loop) relieve(in *inlet) {
	c := &l.crowd
	if c.tenants == nil || c.to != nil {
		return
	}
	node, found := c.culprit(in)
	if alone := node%commonInlets+commonInlets >= len(l.nodes); !found || alone || slices.Contains(c.tenants, node) {
		return
	}
	for k, tenant := range c.tenants {
		spare := &l.inlets[commonInlets+k]
		if tenant == vacant || !spare.ring.Ready() && in.used.Sub(spare.used) > tenure {
			_ = spare.count(l.lost) // the last tenant's drops; it does not fail on an open socket
			c.tenants[k], c.from, c.to = node, in, spare
			spare.blamed, spare.used = node, in.used
			go l.steer(node, slices.Clone(c.tenants))
			return
		}
	}
}

// culprit returns a node that sent at least a quarter of a crowded ring's backlog.
func (c *crowd) culprit(in *inlet) (node int, found bool) {
	var senders [samples]int
	for i := range senders {
		ifindex, filled := in.ring.Ahead(c.frames * (samples - i) / samples)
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

// steer runs apart from the loop, since the kernel takes its time.
func (l *Loop) steer(node int, tenants []int) {
	// If this fails, for want of memory, the node stays where it is.
	_ = l.inlets[0].socket.Steer(machine.FirstIfindex, commonInlets, tenants)
	_ = l.do(func(*fabric.Fabric, sched.Time) error {
		c := &l.crowd
		c.from.blamed = node
		err := c.from.count(l.lost)
		c.steered, c.last = true, c.from.arrived
		return err
	})
}
