package msg

import (
	"fmt"
	"sync"

	"github.com/vianet/vianet/via"
)

var linkAttributes = via.VIAttributes{Reliability: via.ReliableDelivery, RDMAWrite: true}

// links is the table of a rank's connections. Other tasks share it with the rank,
// so that peers can connect, and hear of a loss, while it computes.
type links struct {
	comm *Comm
	cq   *via.CQ
	// bell is never connected, so what is posted to it shows on the CQ at once.
	bell *via.VI

	mu      sync.Mutex
	byPeer  map[int]*link
	all     []*link // in a repeatable order
	err     error   // why the rank has given up
	leaving bool    // its program has returned, so peers may close
}

func (t *links) open(c *Comm) (err error) {
	t.comm, t.byPeer = c, map[int]*link{}
	if t.cq, err = c.nic.NewCQ(1); err != nil {
		return err
	}
	if t.bell, err = c.nic.NewVI(linkAttributes, t.cq, nil); err != nil {
		return err
	}
	return c.nic.OnError(t.noticeLoss)
}

// find returns the link to a peer, or nil.
func (t *links) find(peer int) *link {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byPeer[peer]
}

// to returns the link to a peer, and starts to connect it if it is new.
func (t *links) to(peer int) (*link, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.byPeer[peer]; l != nil || t.err != nil {
		return l, t.err
	}
	l, err := t.add(peer)
	if err != nil {
		return nil, t.giveUpLocked(t.comm.lost(peer, err))
	}
	t.comm.host.node.Go("msg connect", func() error {
		if err := t.connect(l); err != nil {
			_ = t.giveUp(t.comm.lost(peer, err)) // the rank's own calls return it
		}
		return nil
	})
	return l, nil
}

func linkName(purpose string, rank, peer int) string {
	return fmt.Sprintf("msg %s %d to %d", purpose, rank, peer)
}

func (t *links) add(peer int) (l *link, err error) {
	c, config := t.comm, &t.comm.host.config
	l = &link{peer: peer, credits: config.Credits, eagerLeft: config.eagerWindow()}
	if l.vi, err = c.nic.NewVI(linkAttributes, t.cq, t.cq); err != nil {
		return nil, err
	}
	t.byPeer[peer], t.all = l, append(t.all, l)
	slots, err := c.newSlots(config.Credits)
	for i := 0; i < len(slots) && err == nil; i++ {
		slots[i].ID = uint64(peer)
		err = l.vi.PostRecv(&slots[i].Descriptor)
	}
	if err != nil {
		return nil, err
	}
	remote := c.host.address(peer, linkName("link", peer, c.rank))
	return l, l.vi.ConnectPeer(linkName("link", c.rank, peer), remote, config.ConnectTimeout)
}

// connect sees a new link through, and tells the rank.
func (t *links) connect(l *link) error {
	c, config := t.comm, &t.comm.host.config
	c.host.knock(c.rank, l.peer)
	_, err := l.vi.PeerWait()
	if err == nil && config.Channel != nil {
		l.channel, err = config.Channel(Pair{
			NIC: c.nic, Slots: config.Credits, PacketSize: config.packetSize(),
			Local: linkName("channel", c.rank, l.peer), Remote: c.host.address(l.peer, linkName("channel", l.peer, c.rank)),
		})
	}
	if err != nil {
		return err
	}
	return t.ring(l.peer)
}

// ring wakes the rank, to say that its link to a peer is up, or that it has given up.
func (t *links) ring(peer int) error { return t.bell.PostSend(&via.Descriptor{ID: uint64(peer)}) }

func (t *links) noticeLoss(err *via.AsyncError) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leaving || t.err != nil {
		return
	}
	for _, l := range t.all {
		if l.vi == err.VI {
			_ = t.giveUpLocked(t.comm.lost(l.peer, nil))
		}
	}
}

// giveUp ends every connection, which makes each peer give up in turn. It
// returns the first cause that it was given.
func (t *links) giveUp(cause error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.giveUpLocked(cause)
}

func (t *links) giveUpLocked(cause error) error {
	if t.err == nil {
		t.err = cause
		// These fail only once the NIC is closed.
		_ = t.ring(t.comm.rank)
		for _, l := range t.all {
			_ = l.vi.Disconnect()
		}
	}
	return t.err
}

func (t *links) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leaving = true
}
