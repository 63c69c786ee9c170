package workloads

import (
	"errors"
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// timed runs one side of a handshake.
func (r *run) timed(handshake func() error) error {
	start := r.node.Now()
	err := handshake()
	if took := int64(r.node.Now() - start); err == nil && took > r.handshake.Load() {
		r.handshake.Store(took)
	}
	return err
}

// connect asks a node for a connection until it has a waiter free.
func (r *run) connect(vi *via.VI, server int, discriminator string) error {
	remote := via.Address{Host: r.node.Hosts()[server].Addr, Discriminator: discriminator}
	if r.last == 0 {
		remote.Host = r.nic.Addr()
	}
	deadline, pause := r.node.Now()+r.ConnectTimeout, 20*time.Microsecond
	for left := r.ConnectTimeout; left > 0; left = deadline - r.node.Now() {
		err := r.timed(func() error {
			_, err := vi.Connect("", remote, left)
			return err
		})
		if errors.Is(err, via.ErrTimeout) {
			break
		} else if !errors.Is(err, via.ErrNoMatch) {
			return err
		}
		r.node.Sleep(pause)
		pause = min(2*pause, 10*time.Millisecond)
	}
	return node.Failf(node.ConnectTimeout, "no connection to %s within %v", r.name(server), r.ConnectTimeout)
}

// acceptClient is accept for a client that is connecting now. One that gives up
// ends the run itself, and sooner, unless it has crashed.
func (r *run) acceptClient(waiter *via.ConnectWaiter, vi *via.VI) error {
	return r.accept(waiter, vi, 2*r.ConnectTimeout+lossTimeout)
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
