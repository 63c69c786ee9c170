package conform

import "github.com/vianet/vianet/via"

var reads = []test{
	{name: "Delivery", level: delivery, run: readsRanges},
	{name: "Reception", level: reception, run: readsRanges},
	{name: "Scatter", run: func(t *fixture) {
		sizes, total := mostSegments()
		e := t.readable(total)
		sameBytes("the data read", contents(e.do(e.read(0, sizes...))), t.theirs(total))
		sameBytes("the data read", contents(e.do(e.read(0, 0, small, 0))), t.theirs(small))
	}},
	{name: "Empty", run: func(t *fixture) {
		e := t.readable(small)
		sameBytes("the data read", contents(e.do(e.read(0))), nil)
		sameBytes("the data read", contents(e.do(e.read(0, 0))), nil)
	}},
	{name: "Large", run: func(t *fixture) {
		const size = 1 << 20
		e := t.readable(size)
		sameBytes("the data read", contents(e.do(e.read(0, size))), t.theirs(size))
	}},
	// Each of many reads under way gets its own data, and they complete in order.
	{name: "Many", run: func(t *fixture) {
		const count = 600
		e, theirs := t.readable(count+small), t.theirs(count+small)
		var posted []*via.Descriptor
		for i := range count {
			posted = append(posted, e.send(e.read(i, small)))
		}
		for i, d := range posted {
			e.sent(d, nil)
			sameBytes("the data read", contents(d), theirs[i:][:small])
		}
	}},
	{name: "UsesNoReceive", run: func(t *fixture) {
		e := t.readable(large)
		d := e.ready(large)
		e.do(plainRead(e))
		t.sync()
		e.survived(d)
	}},
	{name: "SeesEarlierWrite", run: func(t *fixture) {
		e := t.readable(large)
		write, read := e.send(e.write(0, pattern(7, large))), e.send(plainRead(e))
		e.sent(write, nil)
		e.sent(read, nil)
		sameBytes("the data read", contents(read), pattern(7, large))
	}},
	// A fenced send of the read's own buffer carries what the read brought.
	{name: "Fence", run: func(t *fixture) {
		e := t.readable(large)
		in := e.ready(large)
		read := e.send(plainRead(e))
		echo := e.send(&via.Descriptor{Segments: read.Segments, Fence: true})
		e.sent(read, nil)
		e.sent(echo, nil)
		e.expect(in, e.window.Bytes())
	}},
	// A send that overtakes a read does not leave the queue before it.
	{name: "CompletesInOrder", run: func(t *fixture) {
		e := t.readable(large)
		in := e.ready(large)
		var read, send *via.Descriptor
		t.client(func() {
			t.tap.withhold(0)
			read, send = e.send(plainRead(e)), e.send(plainSend(e))
			is(errOf(e.SendWait(moment)), via.ErrTimeout)
		})
		t.both(func() {
			t.tap.heal()
			e.sent(read, nil)
			e.sent(send, nil)
		}, func() { e.expect(in, pattern(1, large)) })
	}},
	{name: "Self", run: func(t *fixture) {
		a, b := t.idle(), t.idle()
		connectLocally(a, b)
		a.remote = must(t.nic.Register(pattern(1, large), t.openToRDMA())).Remote(0)
		sameBytes("the data read", contents(a.do(plainRead(a))), pattern(1, large))
	}},
	// No more of the answer lands once the reader has deregistered its buffer.
	{name: "DeregisterDuringRead", run: func(t *fixture) {
		e := t.readable(large)
		t.both(func() {
			d := e.stalledRead()
			ok(regionOf(d).Deregister())
			clear(regionOf(d).Bytes())
			t.tap.heal()
			e.sent(d, via.ErrProtection)
			unfilled(d)
		}, e.lost)
	}},
	{name: "Partial", run: func(t *fixture) {
		e := t.readable(large)
		var d *via.Descriptor
		t.client(func() { d = e.stalledRead() })
		t.both(func() { e.breaksOn(d, via.ErrPartial) }, func() { ok(e.Disconnect()) })
	}},
}

var refusedReads = []test{
	faultTest("ViDisabled", delivery, refusedRead(plainRead, viForbidsRead)),
	faultTest("WrongTag", reception, refusedRead(plainRead, retagWindow)),
	faultTest("Deregistered", delivery, refusedRead(plainRead, deregisterWindow)),
	faultTest("OutOfRange", reception,
		refusedRead(pastTheWindow.in(plainRead), nil),
		refusedRead(wrapsAround.in(plainRead), nil),
		refusedRead(unknownHandle.in(plainRead), nil)),
	faultTest("BadDescriptor", delivery,
		badTransfer(func(e *end) *via.Descriptor { return withImmediate(plainRead(e), 1) }, via.ErrFormat),
		overlong(plainRead),
		badTransfer(otherTag.in(plainRead), via.ErrProtection)),
}

// readable returns a connection whose windows hold a pattern for each node.
func (t *fixture) readable(size int) *end { return t.connected().expose(pattern(t.Index(), size)) }

// theirs is the start of the other node's readable window.
func (t *fixture) theirs(size int) []byte { return pattern(1-t.Index(), size) }

// readsRanges checks that a read needs only read permission, and changes nothing at the target.
func readsRanges(t *fixture) {
	e := t.readable(large)
	viForbidsWrite(e)
	windowForbidsWrite(e)
	t.sync()
	for _, r := range []struct{ offset, size int }{{0, large}, {0, 1}, {large - 1, 1}, {333, 5000}} {
		sameBytes("the data read", contents(e.do(e.read(r.offset, r.size))), t.theirs(large)[r.offset:][:r.size])
	}
	t.sync()
	sameBytes("the window", e.window.Bytes(), pattern(t.Index(), large))
}

// stalledRead returns a read of which only the first frame has come back.
func (e *end) stalledRead() *via.Descriptor {
	e.t.tap.withhold(1)
	d := e.send(plainRead(e))
	e.t.awaitFrame(0)
	return d
}
