package flows

import (
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
)

// identifyVI is Identify for a frame of a VI connection.
func (t *Table) identifyVI(now sched.Time, f *Frame, data []byte) Place {
	id := wire.Frame(data).Conn()
	c := t.find(f.From, connKey{id.Requester(), pairOf(f), VIA})
	fromOpener := id != c.key.id
	if wire.Type(f.Type).ChangesState() {
		frame, _ := wire.Parse(data)
		c.update(frame)
	}
	if c.flow == nil {
		t.assignFlow(c, f, fromOpener)
	}
	if f.Type == faults.NoMatch && c.flow.Number != 0 && !c.refused && !c.goesOn() {
		t.refuse(c)
	}
	return t.place(now, c, f, fromOpener)
}

// assignFlow takes the first frame of a connection.
func (t *Table) assignFlow(c *Conn, f *Frame, fromOpener bool) {
	opener := f.To
	if fromOpener {
		opener = f.From
	}
	c.firstNode, c.firstPort = f.From, f.FromPort
	if _, leftOver := t.earlier.Get(c.key); c.named() && !leftOver {
		t.open(c, opener)
		return
	}
	var service uint64
	if c.named() {
		service = ServiceOf(c.discriminator)
	}
	c.setFlow(t.services.unnumbered(opener, service))
}

// A handshake is what a connection's control frames have said. It is kept even
// while nobody watches, for a viewer that comes later.
type handshake struct {
	discriminator faults.Discriminator
	state         trace.State
	level         uint8
	// patient is set while the requester asks again after a NoMatch.
	patient bool
}

// update takes a frame that opens, refuses or ends the connection.
func (h *handshake) update(frame wire.Frame) {
	opening := h.state == "" || h.state == trace.Connecting || h.state == trace.Refused
	switch kind := frame.Type(); {
	case kind == wire.ConnectRequest && opening:
		h.state = trace.Connecting
		if asked, ok := frame.Handshake(); ok && h.level == 0 {
			h.level, h.discriminator, h.patient = asked.Level, faults.Discriminator(asked.Wanted()), asked.Retries
		}
	case kind == wire.ConnectAccept && opening:
		h.state = trace.Connected
		// If the requester is on another machine, this is all that the fabric sees.
		if agreed, ok := frame.Handshake(); ok && h.level == 0 {
			h.level, h.discriminator = agreed.Level, faults.Discriminator(agreed.Discriminator)
		}
	case (kind == wire.ConnectReject || kind == wire.NoMatch) && opening:
		h.state, h.patient = trace.Refused, h.patient && kind == wire.NoMatch
	case h.over():
	case kind == wire.Disconnect:
		h.state = trace.Closed
		if reason, _ := frame.Reason(); reason != wire.Asked {
			h.state = trace.Broken
		}
	case kind == wire.Reset:
		h.state = trace.Broken
	}
}

// named reports whether the discriminator is known.
func (h *handshake) named() bool { return h.level != 0 }

// goesOn reports whether the connection is open, or may yet be.
func (h *handshake) goesOn() bool { return !h.over() || h.state == trace.Refused && h.patient }

// over reports whether a frame has ended the connection, or turned it down.
func (h *handshake) over() bool {
	return h.state == trace.Closed || h.state == trace.Broken || h.state == trace.Refused
}
