package msg

import "fmt"

// envelope is a message as it arrives: with its data, or as an offer.
type envelope struct {
	tag, length int
	data        []byte
	offered     bool
	sendID      uint32
}

// arrival is a message that came before its receive.
type arrival struct {
	envelope
	peerConn *peerConn
	// Its places among the unexpected messages of all peers, and of its own.
	ofAll, ofPeer element[arrival]
}

func (r *request) matches(peer, tag int) bool {
	return (r.peer == peer || r.peer == AnySource) && (r.tag == tag || r.tag == AnyTag && tag >= 0 || r.tag == anyCollective && tag < 0)
}

// arrive gives a message to the oldest receive that matches it, or else keeps it.
func (c *Comm) arrive(pc *peerConn, e envelope) {
	for p := c.receives.first; p != nil; p = p.next {
		if r := p.owner; r.matches(pc.peer, e.tag) {
			c.receives.remove(p)
			c.deliver(pc, &e, r)
			return
		}
	}
	if len(c.spareArrivals) == 0 {
		c.spareArrivals = append(c.spareArrivals, &arrival{})
	}
	a := pop(&c.spareArrivals)
	e.data = append(a.data[:0], e.data...)
	a.envelope, a.peerConn = e, pc
	c.unexpected.push(&a.ofAll, a)
	pc.unexpected.push(&a.ofPeer, a)
	if !e.offered {
		pc.held++
	}
}

// match gives a new receive the oldest message that it matches, or else keeps it.
func (c *Comm) match(r *request) {
	for p := c.firstCandidate(r.peer); p != nil; p = p.next {
		if a, pc := p.owner, p.owner.peerConn; r.matches(pc.peer, a.tag) {
			c.unexpected.remove(&a.ofAll)
			pc.unexpected.remove(&a.ofPeer)
			if !a.offered {
				pc.held--
			}
			c.deliver(pc, &a.envelope, r)
			c.spareArrivals = append(c.spareArrivals, a)
			c.sendPending(pc)
			return
		}
	}
	c.receives.push(&r.listed, r)
}

func (c *Comm) firstCandidate(peer int) *element[arrival] {
	switch {
	case peer == AnySource || c.unexpected.length == 0:
		return c.unexpected.first
	case peer == c.rank:
		return c.self.unexpected.first
	}
	if pc := c.conns.find(peer); pc != nil {
		return pc.unexpected.first
	}
	return nil
}

func (c *Comm) deliver(pc *peerConn, e *envelope, r *request) {
	r.status = Status{Source: pc.peer, Tag: e.tag, Length: e.length}
	c.unreceived--
	if e.length > len(r.data) {
		r.err = fmt.Errorf("%w: rank %d has room for %d bytes, and %s sent %d with tag %d",
			ErrTruncated, c.rank, len(r.data), c.host.peer(pc.peer), e.length, e.tag)
	}
	r.peer, r.data = pc.peer, r.data[:min(e.length, len(r.data))]
	switch {
	case !e.offered:
		copy(r.data, e.data)
		r.complete()
		if pc == &c.self {
			pc.eagerLeft++
		} else {
			pc.owedEager++
		}
	case pc == &c.self:
		send := c.requests[e.sendID]
		copy(r.data, send.data)
		send.complete()
		r.complete()
	default:
		c.grant(pc, r, e.sendID)
	}
}

// sendToSelf follows the same two protocols, with no packets.
func (c *Comm) sendToSelf(r *request) {
	e := envelope{tag: r.tag, length: len(r.data), sendID: r.id}
	if c.takeEager(&c.self, r) {
		e.data = r.data
		r.complete()
	} else {
		e.offered = true
	}
	c.arrive(&c.self, e)
}
