package workloads

import "github.com/vianet/vianet/via"

const pairSize = 2

// pair is one connection from the first node to the second, or to itself if it
// is alone. Each VI is nil except on its own node.
type pair struct {
	client, server *via.VI
}

// connectPair sets up a pair. Before the starting barrier it calls the prepare
// function of each end that is on this node.
func (r *run) connectPair(prepareClient, prepareServer func(*via.VI) error) (p pair, err error) {
	if err := r.open(); err != nil {
		return pair{}, err
	}
	server := min(1, r.last)
	var waiter *via.ConnectWaiter
	if r.node.Index() == 0 {
		if p.client, err = r.preparedVI(prepareClient); err != nil {
			return pair{}, err
		}
	}
	if r.node.Index() == server {
		if p.server, err = r.preparedVI(prepareServer); err != nil {
			return pair{}, err
		}
		if waiter, err = r.nic.PostConnectWait(r.workload); err != nil {
			return pair{}, err
		}
	}
	r.node.Barrier()
	r.together(p,
		func() error { return r.connect(p.client, server, r.workload) },
		func() error { return r.acceptClient(waiter, p.server) })
	// Nothing is sent until both ends are connected, so data cannot crowd out the handshake.
	r.node.Barrier()
	return p, nil
}

// together runs concurrently the roles of those ends of p that are on this node.
func (r *run) together(p pair, client, server func() error) {
	ends, roles := [pairSize]*via.VI{p.client, p.server}, [pairSize]func() error{client, server}
	r.node.Parallel("role", pairSize, func(i int) error {
		if ends[i] == nil {
			return nil
		}
		return roles[i]()
	})
}

// standBy is the program of a node outside the pair. The third node joins the pair's
// three barriers, so that it can report the failure if both of the pair crash.
func (r *run) standBy() error {
	if r.node.Index() == pairSize {
		r.node.Barrier()
		r.node.Barrier()
		r.finish(r.node.Now())
	}
	return nil
}

func (r *run) preparedVI(prepare func(*via.VI) error) (*via.VI, error) {
	vi, err := r.newVI()
	if err != nil {
		return nil, err
	}
	return vi, prepare(vi)
}
