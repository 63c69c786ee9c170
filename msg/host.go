package msg

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/vianet/vianet/internal/base/backoff"
	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

const (
	doorName = "msg"
	// knockFormat is a knock's own discriminator: who knocks, and for whom.
	knockFormat = "%d for %d"
	// doorBacklog is how many knocks can come at once without a retry.
	doorBacklog = 16
)

// host is the ranks of one node, and the door at which others ask for them.
//
// A rank that wants a peer starts a peer-to-peer connection, and knocks at the
// peer's door to have it do the same. So there is one connection, whichever
// starts. A knock is a connection request, and its rejection is the answer. The
// door has a NIC handle of its own, because a task that waits on a rank's handle
// would take each of its frames first.
type host struct {
	node   *node.Node
	config Config
	door   *via.NIC
	comms  []*Comm
}

func openHost(n *node.Node, config Config) (h *host, err error) {
	h = &host{node: n, config: config}
	if h.door, err = h.openNIC(); err != nil {
		return nil, err
	}
	for i := 0; i < config.Ranks && err == nil; i++ {
		err = h.addRank(n.Index()*config.Ranks + i)
	}
	var waiters queue.Queue[*via.ConnectWaiter]
	if err == nil {
		err = h.standReady(&waiters)
	}
	// No knock is answered sooner: it could be from a restarted node that repeats an earlier Run.
	if err == nil {
		err = h.agree()
	}
	if err != nil {
		h.close()
		return nil, err
	}
	n.Go("msg door", func() error {
		// It ends when the door closes, or its device fails as the ranks' will.
		for open := true; open; {
			open = h.answer(waiters.Pop()) && h.standReady(&waiters) == nil
		}
		return nil
	})
	return h, nil
}

func (h *host) openNIC() (*via.NIC, error) {
	if len(h.node.Hosts()) == 1 {
		return h.node.OpenLoopback(h.config.NIC)
	}
	return h.node.OpenNIC(h.config.NIC)
}

func (h *host) addRank(rank int) (err error) {
	c := &Comm{host: h, rank: rank, size: len(h.node.Hosts()) * h.config.Ranks}
	if c.nic, err = h.openNIC(); err != nil {
		return err
	}
	h.comms = append(h.comms, c)
	c.self = link{peer: rank, eagerLeft: h.config.eagerWindow()}
	c.pins.nic = c.nic
	return c.links.open(c)
}

func (h *host) close() {
	for _, c := range h.comms {
		_ = c.nic.Close() // it fails if the rank has closed it
	}
	_ = h.door.Close()
}

// agree is the opening barrier, after which every door is open.
func (h *host) agree() error {
	own := fmt.Appendf(nil, "Ranks %d, EagerLimit %d and Credits %d", h.config.Ranks, h.config.EagerLimit, h.config.Credits)
	for i, other := range h.node.Exchange(own) {
		// A node that says nothing is down, which its neighbours find out.
		if other != nil && !bytes.Equal(other, own) {
			return fmt.Errorf("%w: %s has %s, and %s has %s", ErrMismatch, h.node.Name(), own, h.node.Hosts()[i].Name, other)
		}
	}
	return nil
}

func (h *host) peer(rank int) Peer {
	return Peer{Rank: rank, Node: h.node.Hosts()[rank/h.config.Ranks].Name}
}

// address returns a place on the node of a rank.
func (h *host) address(rank int, discriminator string) via.Address {
	if len(h.node.Hosts()) == 1 {
		return via.Address{Host: h.door.Addr(), Discriminator: discriminator}
	}
	return via.Address{Host: h.node.Hosts()[rank/h.config.Ranks].Addr, Discriminator: discriminator}
}

func (h *host) standReady(waiters *queue.Queue[*via.ConnectWaiter]) error {
	for waiters.Len() < doorBacklog {
		waiter, err := h.door.PostConnectWait(doorName)
		if err != nil {
			return err
		}
		waiters.Push(waiter)
	}
	return nil
}

// answer serves one knock, and reports whether the door is still open.
func (h *host) answer(waiter *via.ConnectWaiter) bool {
	request, err := waiter.Wait(via.Forever)
	if err != nil || request.Reject() != nil {
		return false
	}
	var from, to int
	if _, err := fmt.Sscanf(request.Remote.Discriminator, knockFormat, &from, &to); err != nil {
		return true
	}
	if i := to - h.comms[0].rank; i >= 0 && i < len(h.comms) && from >= 0 && from < h.comms[i].size && from != to {
		_, _ = h.comms[i].links.to(from) // the rank's own calls return the error
	}
	return true
}

// knock returns when the peer's node has heard, or it is too late. It tries again
// while either door is crowded, and leaves any failure for the connection to report.
func (h *host) knock(from, to int) {
	for left := range backoff.Tries(h.node.Now, h.node.Sleep, h.config.ConnectTimeout) {
		if err := h.knockOnce(from, to, left); !errors.Is(err, via.ErrNoMatch) && !errors.Is(err, via.ErrResource) {
			return
		}
	}
}

func (h *host) knockOnce(from, to int, timeout time.Duration) error {
	vi, err := h.door.NewVI(linkAttributes, nil, nil)
	if err != nil {
		return err
	}
	_, err = vi.Connect(fmt.Sprintf(knockFormat, from, to), h.address(to, doorName), timeout)
	return errors.Join(err, vi.Destroy())
}
