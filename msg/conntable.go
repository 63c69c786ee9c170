package msg

import (
	"fmt"
	"sync"

	"github.com/vianet/vianet/via"
)

var viAttributes = via.VIAttributes{Reliability: via.ReliableDelivery, RDMAWrite: true}

// connTable holds a rank's connections. Other tasks share it with the rank, so that peers can connect, and learn
// of a lost rank, while this one computes.
type connTable struct {
	comm *Comm
	cq   *via.CQ
	// doorbell is a VI that is never connected. What is posted to it is flushed at once, which wakes a rank that
	// waits on the CQ.
	doorbell *via.VI

	mu      sync.Mutex
	byPeer  map[int]*peerConn
	all     []*peerConn // in a repeatable order
	err     error       // why the rank has given up
	leaving bool        // its program has returned, so peers may close
}

func (t *connTable) open(c *Comm) (err error) {
	t.comm, t.byPeer = c, map[int]*peerConn{}
	if t.cq, err = c.nic.NewCQ(1); err != nil {
		return err
	}
	if t.doorbell, err = c.nic.NewVI(viAttributes, t.cq, nil); err != nil {
		return err
	}
	return c.nic.OnError(t.noticeLoss)
}

// find returns the connection to a peer, or nil.
func (t *connTable) find(peer int) *peerConn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byPeer[peer]
}

// to returns the connection to a peer, and starts to connect it if it is new.
func (t *connTable) to(peer int) (*peerConn, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if pc := t.byPeer[peer]; pc != nil || t.err != nil {
		return pc, t.err
	}
	pc, err := t.add(peer)
	if err != nil {
		return nil, t.giveUpLocked(t.comm.lost(peer, err))
	}
	t.comm.host.node.Go("msg connect", func() error {
		if err := t.connect(pc); err != nil {
			_ = t.giveUp(t.comm.lost(peer, err)) // the rank's own calls return it
		}
		return nil
	})
	return pc, nil
}

func discriminatorOf(purpose string, rank, peer int) string {
	return fmt.Sprintf("msg %s %d to %d", purpose, rank, peer)
}

func (t *connTable) add(peer int) (pc *peerConn, err error) {
	c, config := t.comm, &t.comm.host.config
	pc = &peerConn{peer: peer, credits: config.Credits, eagerLeft: config.eagerWindow()}
	if pc.vi, err = c.nic.NewVI(viAttributes, t.cq, t.cq); err != nil {
		return nil, err
	}
	t.byPeer[peer], t.all = pc, append(t.all, pc)
	slots, err := c.newSlots(config.Credits)
	for i := 0; i < len(slots) && err == nil; i++ {
		slots[i].ID = uint64(peer)
		err = pc.vi.PostRecv(&slots[i].Descriptor)
	}
	if err != nil {
		return nil, err
	}
	remote := c.host.address(peer, discriminatorOf("link", peer, c.rank))
	return pc, pc.vi.ConnectPeer(discriminatorOf("link", c.rank, peer), remote, config.ConnectTimeout)
}

// connect completes a new connection, and tells the rank.
func (t *connTable) connect(pc *peerConn) error {
	c, config := t.comm, &t.comm.host.config
	c.host.askPeer(c.rank, pc.peer)
	_, err := pc.vi.PeerWait()
	if err == nil && config.Channel != nil {
		pc.channel, err = config.Channel(Pair{
			NIC: c.nic, Slots: config.Credits, PacketSize: config.packetSize(),
			Local: discriminatorOf("channel", c.rank, pc.peer), Remote: c.host.address(pc.peer, discriminatorOf("channel", pc.peer, c.rank)),
		})
	}
	if err != nil {
		return err
	}
	return t.ringDoorbell(pc.peer)
}

// ringDoorbell wakes the rank, to say that its connection to a peer is up, or that it has given up.
func (t *connTable) ringDoorbell(peer int) error {
	return t.doorbell.PostSend(&via.Descriptor{ID: uint64(peer)})
}

func (t *connTable) noticeLoss(err *via.AsyncError) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leaving || t.err != nil {
		return
	}
	for _, pc := range t.all {
		if pc.vi == err.VI {
			_ = t.giveUpLocked(t.comm.lost(pc.peer, nil))
		}
	}
}

// giveUp ends every connection, which makes each peer give up in turn. It
// returns the first cause that it was given.
func (t *connTable) giveUp(cause error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.giveUpLocked(cause)
}

func (t *connTable) giveUpLocked(cause error) error {
	if t.err == nil {
		t.err = cause
		// These fail only once the NIC is closed.
		_ = t.ringDoorbell(t.comm.rank)
		for _, pc := range t.all {
			_ = pc.vi.Disconnect()
		}
	}
	return t.err
}

func (t *connTable) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leaving = true
}
