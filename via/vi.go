package via

import (
	"cmp"
	"container/list"

	"github.com/vianet/vianet/internal/vi/transport"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

// State is the state of a VI. The numbers are VIPL's.
type State uint8

// The states.
const (
	Idle State = iota
	Connected
	ConnectPending
	// Broken is VIPL's Error state: descriptors are flushed until Disconnect.
	Broken
)

func (s State) String() string {
	return [...]string{"idle", "connected", "connect-pending", "broken"}[s]
}

// A VI is a virtual interface: a send queue, a receive queue and at most one connection.
type VI struct {
	// ID is the program's own, for telling VIs apart in completions and errors.
	ID uint64

	nic        *NIC
	listed     *list.Element
	attributes VIAttributes
	state      State
	destroyed  bool
	send, recv workQueue

	// attempt is the handshake under way, or a peer request whose outcome has
	// not been collected.
	attempt *attempt
	conn    *transport.Conn
	traffic traffic
	loss    lossOrder
}

// VIStatus is a snapshot of a VI.
type VIStatus struct {
	State      State
	Attributes VIAttributes
	// Sends and Recvs count the descriptors that are posted and not dequeued.
	Sends, Recvs int
}

// NewVI creates an idle VI. Either queue may report to a CQ, or to none if that is nil.
func (n *NIC) NewVI(attributes VIAttributes, sendCQ, recvCQ *CQ) (*VI, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.admit(n.vis.Len(), n.attributes.Limits.VIs, "VIs"); err != nil {
		return nil, err
	}
	for _, cq := range []*CQ{sendCQ, recvCQ} {
		if cq != nil && (cq.nic != n || cq.destroyed) {
			return nil, ErrInvalidParameter.because("the CQ is destroyed, or another NIC handle's")
		}
	}
	vi := &VI{nic: n}
	if err := vi.setAttributes(attributes); err != nil {
		return nil, err
	}
	vi.send = workQueue{vi: vi, cq: sendCQ}
	vi.recv = workQueue{vi: vi, cq: recvCQ, isRecv: true}
	sendCQ.use(1)
	recvCQ.use(1)
	vi.listed = n.vis.PushBack(vi)
	return vi, nil
}

// Destroy fails with ErrInvalidState unless the VI is idle and its queues are empty.
func (vi *VI) Destroy() error {
	n := vi.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := vi.checkIdle(); err != nil {
		return err
	}
	if count := vi.send.posted.Len() + vi.recv.posted.Len(); count > 0 {
		return ErrInvalidState.because("%d descriptors have not been dequeued", count)
	}
	vi.destroyed = true
	vi.attributes.Tag.use(-1)
	vi.send.cq.use(-1)
	vi.recv.cq.use(-1)
	n.vis.Remove(vi.listed)
	return nil
}

// Query returns the VI's state. Like any poll, it lets other tasks run and
// simulated time pass.
func (vi *VI) Query() (VIStatus, error) {
	n := vi.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	vi.loss.noteCall(false)
	n.yield()
	if err := n.alive(vi.destroyed); err != nil {
		return VIStatus{}, err
	}
	return VIStatus{vi.state, vi.attributes, vi.send.posted.Len(), vi.recv.posted.Len()}, nil
}

// SetAttributes changes the VI's settings. Reliability and MaxTransferSize can
// change only while it is idle.
func (vi *VI) SetAttributes(attributes VIAttributes) error {
	vi.nic.mu.Lock()
	defer vi.nic.mu.Unlock()
	if err := vi.nic.alive(vi.destroyed); err != nil {
		return err
	}
	return vi.setAttributes(attributes)
}

func (vi *VI) setAttributes(a VIAttributes) error {
	a.MaxTransferSize = cmp.Or(a.MaxTransferSize, MaxTransferSize)
	switch {
	case a.Reliability != Unreliable && a.Reliability != ReliableDelivery && a.Reliability != ReliableReception:
		return ErrInvalidReliability.because("set exactly one level")
	case a.MaxTransferSize < 0 || a.MaxTransferSize > MaxTransferSize:
		return ErrInvalidMTU.because("a message holds at most %d bytes", MaxTransferSize)
	case a.RDMARead && a.Reliability == Unreliable:
		return ErrInvalidRDMARead.because("it needs a reliable level")
	case vi.state != Idle && vi.attributes.mismatch(a) != nil:
		return ErrInvalidState.because("the VI is %s", vi.state)
	}
	if err := vi.nic.checkTag(a.Tag); err != nil {
		return err
	}
	vi.attributes.Tag.use(-1)
	a.Tag.use(1)
	vi.attributes = a
	return nil
}

// mismatch returns why VIs with these attributes cannot connect, if they cannot.
func (a VIAttributes) mismatch(peer VIAttributes) error {
	switch {
	case a.Reliability != peer.Reliability:
		return ErrInvalidReliability.because("this end is %s and the other is %s", a.Reliability, peer.Reliability)
	case a.MaxTransferSize != peer.MaxTransferSize:
		return ErrInvalidMTU.because("this end has %d and the other has %d", a.MaxTransferSize, peer.MaxTransferSize)
	}
	return nil
}

func (vi *VI) checkIdle() error {
	if err := vi.nic.alive(vi.destroyed); err != nil || vi.state == Idle {
		return err
	}
	return ErrInvalidState.because("the VI is %s", vi.state)
}

var errWithdrawn = ErrInvalidState.because("the VI was disconnected meanwhile")

// Disconnect makes the VI idle from any state, and flushes the descriptors that
// have not completed. It does not block: the peer is told in the background.
func (vi *VI) Disconnect() error {
	n := vi.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.alive(vi.destroyed); err != nil {
		return err
	}
	vi.withdraw(errWithdrawn)
	vi.breakConnection(wire.Asked, ErrFlushed)
	vi.state, vi.attempt = Idle, nil
	n.flush()
	return nil
}

// breakConnection ends the connection, if there is one, and completes every
// descriptor. The oldest unfinished send fails with the given error.
func (vi *VI) breakConnection(reason wire.Reason, oldestSend DescriptorError) {
	if vi.conn != nil {
		vi.conn.Close(vi.nic.scheduler.Now(), reason)
		vi.abortIncoming()
	} else {
		vi.loss.stopWaiting()
	}
	if d := vi.send.pending(0); d != nil && oldestSend != ErrFlushed {
		d.finish(oldestSend)
	}
	// The peer has carried these out, so they must not look untouched.
	for i := range vi.traffic.outstanding.Len() {
		if d := *vi.traffic.outstanding.At(i); d.acked {
			d.finish(ErrPartial)
		}
	}
	vi.state, vi.conn, vi.traffic = Broken, nil, traffic{}
	vi.send.flush()
	vi.recv.flush()
}

// connection is a connected VI as the transport calls it.
type connection VI

func (c *connection) Deliver(_ sched.Time, m *wire.Message, offset int, piece []byte) {
	(*VI)(c).deliver(m, offset, piece)
}

func (c *connection) Sent(m *transport.Message) { (*VI)(c).sent(m) }

func (c *connection) Ended(_ sched.Time, cause transport.Cause, reason wire.Reason) {
	vi := (*VI)(c)
	oldestSend, detail := ErrTransport, "the peer is out of reach"
	switch cause {
	case transport.Unreadable: // the descriptor that failed says so itself
		vi.breakConnection(wire.Broken, ErrFlushed)
		return
	case transport.Disconnected:
		oldestSend, detail = ErrFlushed, vi.refused(reason)
	case transport.Reset:
		detail = "the peer has exited, or has given this connection up"
	case transport.Violation:
		detail = "the peer broke the protocol"
	default:
	}
	vi.breakConnection(wire.Broken, oldestSend)
	vi.reportLoss(detail, cause == transport.Disconnected && reason == wire.Asked)
}
