package conform

import "github.com/vianet/vianet/via"

// A maker makes a descriptor for one end of a connection.
type maker func(*end) *via.Descriptor

func plainSend(e *end) *via.Descriptor      { return e.t.message(pattern(1, large)) }
func plainWrite(e *end) *via.Descriptor     { return e.write(0, pattern(1, large)) }
func immediateWrite(e *end) *via.Descriptor { return withImmediate(plainWrite(e), 1) }
func plainRead(e *end) *via.Descriptor      { return e.read(0, large) }
func goodReceive(e *end) *via.Descriptor    { return e.t.buffer(large) }

// A corruption makes a good descriptor bad.
type corruption func(*end, *via.Descriptor)

func (f corruption) in(good maker) maker {
	return func(e *end) *via.Descriptor {
		d := good(e)
		f(e, d)
		return d
	}
}

var (
	unknownOp       corruption = func(_ *end, d *via.Descriptor) { d.Op = via.OpAtomic + 1 }
	rdmaOp          corruption = func(_ *end, d *via.Descriptor) { d.Op = via.OpWrite }
	negativeLength  corruption = func(_ *end, d *via.Descriptor) { d.Segments = append(d.Segments, regionOf(d).Segment(0, -1)) }
	tooManySegments corruption = func(_ *end, d *via.Descriptor) {
		for len(d.Segments) <= via.MaxSegments {
			d.Segments = append(d.Segments, regionOf(d).Segment(0, 1))
		}
	}
	oneByteShort corruption = func(_ *end, d *via.Descriptor) { d.Segments[0].Length-- }

	pastItsRegion corruption = func(_ *end, d *via.Descriptor) { d.Segments[0].Offset += margin + 1 }
	noRegion      corruption = func(_ *end, d *via.Descriptor) { d.Segments[0].Region = nil }
	deregistered  corruption = func(_ *end, d *via.Descriptor) { ok(regionOf(d).Deregister()) }
	otherTag      corruption = func(e *end, d *via.Descriptor) { e.t.retag(regionOf(d)) }
	otherNIC      corruption = func(e *end, d *via.Descriptor) {
		d.Segments[0].Region = must(e.t.loopback().nic.Register(regionOf(d).Bytes(), via.MemAttributes{}))
	}

	pastTheWindow corruption = func(e *end, d *via.Descriptor) { d.Remote.Offset += uint64(len(e.window.Bytes()) - large + 1) }
	wrapsAround   corruption = func(_ *end, d *via.Descriptor) { d.Remote.Offset -= 8 }
	unknownHandle corruption = func(_ *end, d *via.Descriptor) { d.Remote.Handle += 1000 }
)

// The ways for a server to close its window.

func retagWindow(e *end)      { e.t.retag(e.window) }
func deregisterWindow(e *end) { ok(e.window.Deregister()) }
func viForbidsWrite(e *end)   { ok(e.change(func(a *via.VIAttributes) { a.RDMAWrite = false })) }
func viForbidsRead(e *end)    { ok(e.change(func(a *via.VIAttributes) { a.RDMARead = false })) }
func windowForbidsWrite(e *end) {
	ok(e.window.SetAttributes(via.MemAttributes{Tag: e.t.tag, RDMARead: true}))
}
func windowForbidsRead(e *end) {
	ok(e.window.SetAttributes(via.MemAttributes{Tag: e.t.tag, RDMAWrite: true}))
}

// The kinds of fault.

func noReceive(transfer maker) fault {
	return fault{transfer: transfer, handler: via.RecvQueueEmpty, remote: via.ErrRemoteDescriptor}
}

func badReceive(receive maker, want error) fault {
	return fault{transfer: plainSend, receive: receive, receiveFails: want, remote: via.ErrRemoteDescriptor}
}

func badTransfer(transfer maker, want error) fault { return fault{transfer: transfer, local: want} }

// overlong is a transfer of one byte more than the VI allows.
func overlong(transfer maker) fault {
	return fault{transfer: transfer, maxTransfer: large - 1, local: via.ErrLength}
}

func refusedWrite(transfer maker, spoil func(*end)) fault {
	return fault{transfer: transfer, spoil: spoil, handler: via.WriteRefused, remote: via.ErrRDMAProtection}
}

// refusedImmediate shows in the receive that the write uses up, and not in the handler.
func refusedImmediate(transfer maker, spoil func(*end)) fault {
	return fault{transfer: transfer, receive: goodReceive, spoil: spoil, receiveFails: via.ErrRDMAProtection, remote: via.ErrRDMAProtection}
}

func refusedRead(transfer maker, spoil func(*end)) fault {
	return fault{transfer: transfer, spoil: spoil, handler: via.ReadRefused, remote: via.ErrRDMAProtection}
}
