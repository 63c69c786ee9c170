package workloads

import (
	"errors"
	"time"

	"github.com/vianet/vianet/internal/base/backoff"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/internal/optionkeys"
	"github.com/vianet/vianet/via"
)

// connection is the options of every workload that makes its own VI connections.
type connection struct {
	Reliability via.Reliability `json:"reliability" help:"the level of the workload's VIs"`
	// If ConnectAttempts is zero, a handshake frame is resent until ConnectTimeout.
	ConnectAttempts int           `json:"connect_attempts" file:"nonzero" help:"send a handshake frame at most this often"`
	ConnectTimeout  time.Duration `json:"connect_timeout" file:"nonzero" help:"how long connecting may take"`
	PeerTimeout     time.Duration `json:"peer_timeout" file:"nonzero" help:"give up a peer that is silent for this long"`
}

var (
	connectionKeys    = optionkeys.Declare[connection](codec)
	defaultConnection = connection{Reliability: via.ReliableDelivery, ConnectTimeout: 10 * time.Second}
)

// timed runs one side of a handshake, and records its duration if it is the slowest yet.
func (r *run) timed(handshake func() error) error {
	start := r.node.Now()
	err := handshake()
	if took := int64(r.node.Now() - start); err == nil && took > r.handshake.Load() {
		r.handshake.Store(took)
	}
	return err
}

// connect connects to a node. It retries with a growing pause while no waiter is posted there.
func (r *run) connect(vi *via.VI, server int, discriminator string) error {
	remote := via.Address{Host: r.node.Hosts()[server].Addr, Discriminator: discriminator}
	if r.last == 0 {
		remote.Host = r.nic.Addr()
	}
	for left := range backoff.Tries(r.node.Now, r.node.Sleep, r.conn.ConnectTimeout) {
		err := r.timed(func() error {
			_, err := vi.Connect("", remote, left)
			return err
		})
		if errors.Is(err, via.ErrTimeout) {
			break
		} else if !errors.Is(err, via.ErrNoMatch) {
			return err
		}
	}
	return node.Failf(node.ConnectTimeout, "no connection to %s within %v", r.name(server), r.conn.ConnectTimeout)
}

// acceptClient accepts a client that is connecting now. It waits longer than the client
// does, so that the client reports a failure first, unless it has crashed.
func (r *run) acceptClient(waiter *via.ConnectWaiter, vi *via.VI) error {
	return r.accept(waiter, vi, 2*r.conn.ConnectTimeout+lossTimeout)
}

// accept connects vi to the client of a waiter.
func (r *run) accept(waiter *via.ConnectWaiter, vi *via.VI, timeout time.Duration) error {
	request, err := waiter.Wait(timeout)
	if errors.Is(err, via.ErrTimeout) {
		return node.Failf(node.ConnectTimeout, "no client connected within %v", timeout)
	} else if err != nil {
		return err
	}
	if err := r.timed(func() error { return request.Accept(vi) }); !errors.Is(err, via.ErrTimeout) {
		return err
	}
	return node.Failf(node.ConnectTimeout, "the client never confirmed its connection")
}
