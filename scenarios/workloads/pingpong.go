package workloads

import (
	"errors"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

func init() {
	register(workload{name: "pingpong", defaults: Config{Size: 64, Count: 10000}, connects: true, inPair: always, program: pingpong})
}

// pingpong bounces a message between the first two nodes.
func pingpong(r *run) error {
	// With two receives posted, a reply never has to wait for a PostRecv.
	prepare := func(vi *via.VI) error {
		_, err := r.receives(vi, 2, int(r.Size))
		return err
	}
	p, err := r.connectPair(prepare, prepare)
	if err != nil {
		return err
	}
	var ping, pong func() error
	if p.client != nil {
		ping = func() error { return r.ping(p.client) }
	}
	if p.server != nil {
		pong = func() error { return r.pong(p.server) }
	}
	r.together(ping, pong)
	r.finish(0)
	return nil
}

func (r *run) ping(vi *via.VI) error {
	var trips histogram
	send := &via.Descriptor{Segments: make([]via.Segment, 1)}
	for trip := range r.Count {
		start := r.node.Now()
		send.Segments[0] = r.filled(trip, int(r.Size))
		if err := vi.PostSend(send); err != nil {
			return err
		}
		d, err := r.awaitTrip(vi, trip)
		if err != nil {
			return err
		}
		trips.add(r.node.Now() - start)
		if err := r.checkTrip(vi, d, trip); err != nil {
			return err
		}
		if _, err := vi.SendWait(via.Forever); err != nil {
			return err
		}
	}
	r.latencies(&trips, 2)
	return nil
}

func (r *run) pong(vi *via.VI) error {
	send := &via.Descriptor{Segments: make([]via.Segment, 1)}
	for trip := range r.Count {
		d, err := r.awaitTrip(vi, trip)
		if err != nil {
			return err
		}
		if trip > 0 {
			if _, err := vi.SendWait(via.Forever); err != nil {
				return err
			}
		}
		send.Segments[0] = r.filled(trip, int(r.Size))
		if err := vi.PostSend(send); err != nil {
			return err
		}
		if err := r.checkTrip(vi, d, trip); err != nil {
			return err
		}
	}
	_, err := vi.SendWait(via.Forever)
	return err
}

func (r *run) awaitTrip(vi *via.VI, trip int) (*via.Descriptor, error) {
	d, err := r.receive(vi, r.patience())
	if errors.Is(err, via.ErrTimeout) {
		return nil, node.Failf(node.MessageLost, "a message of round trip %d never arrived", trip)
	}
	return d, err
}

// checkTrip checks a message, and posts its receive again.
func (r *run) checkTrip(vi *via.VI, d *via.Descriptor, trip int) error {
	if !r.filler.is(trip, int(r.Size), contents(d)) {
		return node.Failf(node.WrongData, "the message of round trip %d is damaged", trip)
	}
	return vi.PostRecv(d)
}
