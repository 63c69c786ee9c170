package msg

import (
	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/via"
)

// slotsAtOnce is how many slots for sending a rank adds when it has none left.
const slotsAtOnce = 4

// peerConn is a rank's connection to one peer. Two counts limit a sender.
//
// Each packet takes a credit, which stands for a receive slot at the peer. The peer frees the slot as soon as it
// has read the packet, whether or not it matches a receive. The last credit is kept for a packet that returns
// credits, so two ranks that have run out cannot deadlock.
//
// An eager message also takes a place in the eager window until it is received, which bounds what the peer must
// buffer. When the window is full a message goes by rendezvous rather than waiting, since it may be the one that
// the peer needs next.
type peerConn struct {
	peer    int
	vi      *via.VI
	channel Channel // may be used once the connection is up

	// Only the rank's own task uses the rest.
	up, closed             bool
	credits, eagerLeft     int
	owedCredits, owedEager int
	outbox                 queue.Queue[*request] // each has a packet to send, which its state tells
	posted                 queue.Queue[*slot]    // on the send queue
	unexpected             list[arrival]
	held                   int // eager messages among those
}

// sendPending sends what the connection's credits allow.
func (c *Comm) sendPending(pc *peerConn) {
	for c.err == nil && pc.up && !pc.closed {
		switch {
		case pc.credits > 1 && pc.hasPacket():
			c.sendPacket(pc, pc.outbox.Pop())
		case pc.credits > 0 && pc.owedCredits >= c.host.config.Credits/2:
			c.sendPacket(pc, nil)
		default:
			return
		}
	}
}

// hasPacket reports whether a packet is ready. With a Channel, a finish waits for its RDMA Writes, which it
// could overtake.
func (pc *peerConn) hasPacket() bool {
	return pc.outbox.Len() > 0 && (pc.channel == nil || (*pc.outbox.At(0)).writes == 0)
}

// sendPacket sends the next packet of r, or only credits if that is nil.
func (c *Comm) sendPacket(pc *peerConn, r *request) {
	s := c.takeSlot()
	if s == nil {
		return
	}
	h := header{kind: credit, credits: pc.owedCredits, eagers: pc.owedEager}
	pc.credits, pc.owedCredits, pc.owedEager = pc.credits-1, 0, 0
	packet := bytesOf(s.room)[:0]
	if r == nil {
		packet = h.append(packet)
	} else {
		packet = c.buildPacket(packet, h, pc, r)
	}
	if pc.channel != nil {
		c.spareSlots = append(c.spareSlots, s)
		if err := pc.channel.Send(packet); err != nil {
			c.lose(pc, err)
		}
		return
	}
	s.Op, s.segments[0] = via.OpSend, s.room.Region.Segment(s.room.Offset, len(packet))
	c.post(pc, s)
}

// buildPacket moves r on to the state that follows its packet.
func (c *Comm) buildPacket(packet []byte, h header, pc *peerConn, r *request) []byte {
	body := control{from: r.id, to: r.remoteID}
	switch {
	case r.state == toSend && c.takeEager(pc, r):
		h.kind, h.tag = eager, r.tag
		packet = append(h.append(packet), r.data...)
		r.complete()
		return packet
	case r.state == toSend:
		h.kind, h.tag, body.length, r.state = offer, r.tag, len(r.data), offered
	case r.state == toGrant:
		h.kind, body.length, r.state = grant, len(r.data), granted
		if r.pin != nil {
			body.target = r.pin.region.Remote(r.pin.offsetOf(r.data))
		}
	default:
		h.kind, r.state = finish, writing
		r.settleWrites()
	}
	return body.append(h.append(packet))
}

// takeEager reports whether a send goes eagerly, and if so takes its place in the window.
func (c *Comm) takeEager(pc *peerConn, r *request) bool {
	if pc.eagerLeft == 0 || len(r.data) > c.host.config.EagerLimit {
		return false
	}
	pc.eagerLeft--
	return true
}

// takeSlot returns a free slot. If none can be registered it fails the rank, and returns nil.
func (c *Comm) takeSlot() *slot {
	if len(c.spareSlots) == 0 {
		slots, err := c.newSlots(slotsAtOnce)
		if err != nil {
			c.fail(err)
			return nil
		}
		for i := range slots {
			c.spareSlots = append(c.spareSlots, &slots[i])
		}
	}
	return pop(&c.spareSlots)
}

func (c *Comm) post(pc *peerConn, s *slot) {
	s.ID = uint64(pc.peer)
	pc.posted.Push(s)
	if err := pc.vi.PostSend(&s.Descriptor); err != nil {
		c.fail(err)
	}
}

// sent takes back the oldest slot of the connection's send queue.
func (c *Comm) sent(pc *peerConn) {
	s := pc.posted.Pop()
	if r := s.writing; r != nil {
		r.writes--
		r.settleWrites()
	}
	s.writing, s.segments[0] = nil, via.Segment{}
	c.spareSlots = append(c.spareSlots, s)
}
