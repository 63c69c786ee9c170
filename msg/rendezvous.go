package msg

import "github.com/vianet/vianet/via"

// grant answers the offer that a receive has matched.
func (c *Comm) grant(pc *peerConn, r *request, sendID uint32) {
	if c.pin(r) {
		r.state, r.remoteID = toGrant, sendID
		pc.outbox.Push(r)
	}
}

// continueRendezvous takes a grant or a finish, and reports whether a request was waiting for it.
func (c *Comm) continueRendezvous(pc *peerConn, step kind, body control) bool {
	if uint64(body.to) >= uint64(len(c.requests)) || c.requests[body.to].peer != pc.peer {
		return false
	}
	switch r := c.requests[body.to]; {
	case step == grant && r.state == offered && body.length <= len(r.data):
		r.data, r.remoteID = r.data[:body.length], body.from
		c.write(pc, r, body.target)
	case step == finish && r.state == granted:
		r.complete()
	default:
		return false
	}
	return true
}

// write puts a send's data into its receive's buffer. The finish is a packet and
// no flag in that memory, so the order in which the NIC places bytes does not matter.
func (c *Comm) write(pc *peerConn, r *request, target via.RemoteAddress) {
	if !c.pin(r) {
		return
	}
	for rest := r.data; len(rest) > 0; {
		s := c.takeSlot()
		if s == nil {
			return
		}
		size := min(len(rest), via.MaxTransferSize)
		s.Op, s.Remote, s.writing = via.OpWrite, target, r
		s.segments[0] = r.pin.region.Segment(r.pin.offsetOf(rest), size)
		r.writes++
		c.post(pc, s)
		rest, target.Offset = rest[size:], target.Offset+uint64(size)
	}
	r.state = toFinish
	pc.outbox.Push(r)
}

// settleWrites completes a send once its finish has gone and the NIC is done with its data.
func (r *request) settleWrites() {
	if r.state == writing && r.writes == 0 {
		r.complete()
	}
}

// pin registers a request's buffer, and reports false if the rank has failed at that.
func (c *Comm) pin(r *request) bool {
	var err error
	if len(r.data) > 0 {
		r.pin, err = c.pins.take(r.data)
	}
	if err != nil {
		c.fail(err)
	}
	return err == nil
}
