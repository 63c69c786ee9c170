package msg

import (
	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/via"
)

// slotsAtOnce is how many slots for sending a rank adds when it has none left.
const slotsAtOnce = 4

// link is a rank's connection to one peer. Two counts hold a sender back.
//
// Each packet takes a credit, which stands for a slot at the peer. The peer frees
// the slot as soon as it looks, whether or not the packet matches a receive. The
// last credit is kept for a packet that returns credits, so two ranks that have
// run out cannot wait for each other.
//
// An eager message also takes a place in the eager window until it is received,
// which bounds what the peer must keep. With the window full, a message is offered
// and not held back, since it may be the one that the peer is waiting for.
type link struct {
	peer    int
	vi      *via.VI
	channel Channel // may be used once the link is up

	// The rest is the rank's alone.
	up, closed             bool
	credits, eagerLeft     int
	owedCredits, owedEager int
	outbox                 queue.Queue[*request] // each has a packet to send, which its state tells
	posted                 queue.Queue[*slot]    // on the send queue
	unexpected             list[arrival]
	held                   int // eager messages among those
}

// pump sends what the link's credits allow.
func (c *Comm) pump(l *link) {
	for c.err == nil && l.up && !l.closed {
		switch {
		case l.credits > 1 && l.hasPacket():
			c.sendPacket(l, l.outbox.Pop())
		case l.credits > 0 && l.owedCredits >= c.host.config.Credits/2:
			c.sendPacket(l, nil)
		default:
			return
		}
	}
}

// hasPacket holds a finish back where it could overtake its data, which is on another channel.
func (l *link) hasPacket() bool {
	return l.outbox.Len() > 0 && (l.channel == nil || (*l.outbox.At(0)).writes == 0)
}

// sendPacket sends the next packet of r, or only credits if that is nil.
func (c *Comm) sendPacket(l *link, r *request) {
	s := c.takeSlot()
	if s == nil {
		return
	}
	h := header{kind: credit, credits: l.owedCredits, eagers: l.owedEager}
	l.credits, l.owedCredits, l.owedEager = l.credits-1, 0, 0
	packet := bytesOf(s.room)[:0]
	if r == nil {
		packet = h.append(packet)
	} else {
		packet = c.buildPacket(packet, h, l, r)
	}
	if l.channel != nil {
		c.spareSlots = append(c.spareSlots, s)
		if err := l.channel.Send(packet); err != nil {
			c.lose(l, err)
		}
		return
	}
	s.Op, s.segments[0] = via.OpSend, s.room.Region.Segment(s.room.Offset, len(packet))
	c.post(l, s)
}

// buildPacket moves r on to the state that follows its packet.
func (c *Comm) buildPacket(packet []byte, h header, l *link, r *request) []byte {
	body := control{from: r.id, to: r.remoteID}
	switch {
	case r.state == toSend && c.takeEager(l, r):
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
func (c *Comm) takeEager(l *link, r *request) bool {
	if l.eagerLeft == 0 || len(r.data) > c.host.config.EagerLimit {
		return false
	}
	l.eagerLeft--
	return true
}

// takeSlot returns nil if the rank has failed for want of one.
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

func (c *Comm) post(l *link, s *slot) {
	s.ID = uint64(l.peer)
	l.posted.Push(s)
	if err := l.vi.PostSend(&s.Descriptor); err != nil {
		c.fail(err)
	}
}

// sent takes back the oldest slot of the link's send queue.
func (c *Comm) sent(l *link) {
	s := l.posted.Pop()
	if r := s.writing; r != nil {
		r.writes--
		r.settleWrites()
	}
	s.writing, s.segments[0] = nil, via.Segment{}
	c.spareSlots = append(c.spareSlots, s)
}
