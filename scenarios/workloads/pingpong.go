package workloads

import (
	"errors"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

// pingpong bounces a message between the first two nodes.
type pingpong struct {
	connection
	Count int        `json:"count" file:"nonzero" help:"how many round trips"`
	Size  units.Size `json:"size" file:"nonzero" help:"the size of a message: 64KiB"`
}

func init() {
	register(workload[pingpong]{
		name:     "pingpong",
		defaults: pingpong{connection: defaultConnection, Size: 64, Count: 10000},
		inPair:   always[pingpong],
		program:  pingpong.run,
		size:     func(o pingpong) units.Size { return o.Size },
	})
}

func (o pingpong) run(r *run) error {
	r.conn = o.connection
	// With two receives posted, a reply never has to wait for a PostRecv.
	prepare := func(vi *via.VI) error {
		_, err := r.receives(vi, 2, int(o.Size))
		return err
	}
	p, err := r.connectPair(prepare, prepare)
	if err != nil {
		return err
	}
	r.together(p,
		func() error { return o.ping(r, p.client) },
		func() error { return o.pong(r, p.server) })
	r.finish(0)
	return nil
}

func (o pingpong) ping(r *run, vi *via.VI) error {
	var trips histogram
	send := &via.Descriptor{Segments: make([]via.Segment, 1)}
	for trip := range o.Count {
		start := r.node.Now()
		send.Segments[0] = r.filled(trip, int(o.Size))
		if err := vi.PostSend(send); err != nil {
			return err
		}
		d, err := r.awaitTrip(vi, trip)
		if err != nil {
			return err
		}
		trips.add(r.node.Now() - start)
		if err := o.checkTrip(r, vi, d, trip); err != nil {
			return err
		}
		if _, err := vi.SendWait(via.Forever); err != nil {
			return err
		}
	}
	r.latencies(&trips, 2)
	return nil
}

func (o pingpong) pong(r *run, vi *via.VI) error {
	send := &via.Descriptor{Segments: make([]via.Segment, 1)}
	for trip := range o.Count {
		d, err := r.awaitTrip(vi, trip)
		if err != nil {
			return err
		}
		if trip > 0 {
			if _, err := vi.SendWait(via.Forever); err != nil {
				return err
			}
		}
		send.Segments[0] = r.filled(trip, int(o.Size))
		if err := vi.PostSend(send); err != nil {
			return err
		}
		if err := o.checkTrip(r, vi, d, trip); err != nil {
			return err
		}
	}
	_, err := vi.SendWait(via.Forever)
	return err
}

func (r *run) awaitTrip(vi *via.VI, trip int) (*via.Descriptor, error) {
	d, err := r.receive(vi, r.receiveTimeout())
	if errors.Is(err, via.ErrTimeout) {
		return nil, node.Failf(node.MessageLost, "a message of round trip %d never arrived", trip)
	}
	return d, err
}

// checkTrip checks a message, and posts its receive again.
func (o pingpong) checkTrip(r *run, vi *via.VI, d *via.Descriptor, trip int) error {
	if !r.filler.is(trip, int(o.Size), contents(d)) {
		return node.Failf(node.WrongData, "the message of round trip %d is damaged", trip)
	}
	return vi.PostRecv(d)
}
