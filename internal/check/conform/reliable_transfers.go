package conform

import (
	"math"
	"slices"

	"github.com/vianet/vianet/via"
)

var reliableTransfers = slices.Concat(
	// A stream arrives once and in order although each frame comes twice, and
	// although sequence numbers wrap.
	atEachLevel(test{name: "NoDuplicates", config: via.Config{FirstSeq: math.MaxUint32 - 20}, run: func(t *fixture) {
		e := t.connected()
		e.postReceives(stressMessages + 1)
		t.tap.doubled.Store(true)
		t.sync()
		for number := range stressMessages {
			e.sendNumbered(number)
		}
		for number := range stressMessages {
			equal("the message's number", numberOf(must(e.RecvWait(waitTimeout)), stressMessages), number)
			must(e.SendWait(waitTimeout))
		}
		e.stillWaiting()
		t.spin("a copy to be discarded", func() bool { return t.nic.Stats().Duplicates > 0 })
	}}),
	atEachLevel(test{name: "ScatterGather", run: func(t *fixture) {
		t.carry(large, []int{1, 2999, 0, 7000}, []int{5000, 1, 1, 0, 4000, 2000, small})
	}}),
	[]test{
		{name: "LargestMessage", run: func(t *fixture) {
			e, data := t.connected(), pattern(1, via.MaxTransferSize)
			memory := data
			t.server(func() {
				memory = make([]byte, len(data))
				e.recv(&via.Descriptor{Segments: []via.Segment{t.register(memory).Segment(0, len(memory))}})
			})
			t.both(func() { e.do(&via.Descriptor{Segments: []via.Segment{t.register(data).Segment(0, len(data))}}) }, func() {
				equal("the receive's length", must(e.RecvWait(waitTimeout)).Length, len(data))
				sameBytes("the message", memory, data)
			})
		}},
		// A send does not complete until all of it is in the target's memory.
		{name: "ReceptionMeansArrived", level: reception, run: func(t *fixture) {
			e := t.connected()
			in := e.ready(large)
			out := e.stalled(plainSend)
			t.client(func() { is(errOf(e.SendWait(moment)), via.ErrTimeout) })
			t.both(func() { e.sent(out, nil) }, t.tap.heal)
			t.server(func() {
				equal("the receive is done", in.Done(), true)
				e.expect(in, pattern(1, large))
			})
		}},
		// What comes before a failure is delivered, and what comes after it never is.
		{name: "NothingAfterFailure", level: reception, run: func(t *fixture) {
			e := t.blank(2 * large)
			t.both(func() {
				before, bad, after := e.send(plainWrite(e)), e.send(plainSend(e)), e.send(e.write(large, pattern(2, large)))
				e.sent(before, nil)
				e.sent(bad, via.ErrRemoteDescriptor)
				e.sent(after, via.ErrFlushed)
				e.lost()
			}, func() { t.reported(via.RecvQueueEmpty, e.VI) })
			t.server(func() { e.holds(0, pattern(1, large)) })
		}},
		{name: "PartialMessage", run: func(t *fixture) {
			e := t.connected()
			in, behind := e.ready(large), e.ready(large)
			e.cutOff(e.stalled(plainSend))
			t.server(func() {
				e.received(in, via.ErrPartial)
				e.broke(behind, false)
			})
		}},
		// The peer hears of a rejection and of a disconnection whose first frame is lost.
		{name: "LostFarewells", run: func(t *fixture) {
			unheard := func(call func() error) {
				t.tap.muted.Store(true)
				ok(call())
				t.tap.muted.Store(false)
			}
			e := t.idle()
			t.requested(e, via.ErrRejected, func(r *via.Request) { unheard(r.Reject) })
			e.connect()
			t.both(func() { unheard(e.Disconnect) }, e.lost)
		}},
		// Disconnect is the way out of the broken state, and the VI then connects again.
		{name: "Reconnect", run: func(t *fixture) {
			e := t.idle()
			for range 3 {
				e.connect().works()
				d := e.ready(small)
				e.hangUp()
				e.received(d, via.ErrFlushed)
			}
		}},
	},
)

var incomingWrites = []test{
	// The target calls nothing, and spins on the last word of each write.
	{name: "WriteLandsUnattended", run: func(t *fixture) {
		const writes, size = 8, 4 * large
		e := t.blank(writes * size)
		t.both(func() {
			for i := range writes {
				e.send(e.write(i*size, pattern(i, size)))
			}
		}, func() {
			for i := range writes {
				memory := e.window.Bytes()[i*size:][:size]
				t.spin("the last word of a write", func() bool { return lastWord(memory) != 0 })
				sameBytes("the write", memory, pattern(i, size))
			}
		})
	}},
	// While a frame is missing, neither the end of its write nor a later write lands.
	{name: "WriteLandsInOrder", run: func(t *fixture) {
		const size = 4000 // three frames
		e := t.blank(size + 8)
		data, flagged := pattern(1, size+8), e.window.Bytes()
		e.stalled(func(e *end) *via.Descriptor { return e.write(0, data[:size]) })
		t.client(func() { e.send(e.write(size, data[size:])) })
		t.server(func() {
			t.awaitFrame(2)
			t.awaitFrame(3)
			untouched("the memory behind the missing frame", flagged[size/2:])
			t.tap.heal()
			t.spin("the later write", func() bool { return lastWord(flagged) != 0 })
			e.holds(0, data)
		})
	}},
	{name: "DeregisterDuringWrite", level: reception, run: func(t *fixture) { t.closesDuringWrite(deregisterWindow) }},
	{name: "DisableDuringWrite", level: reception, run: func(t *fixture) { t.closesDuringWrite(windowForbidsWrite) }},
	{name: "DeregisterDuringReceive", level: reception, run: func(t *fixture) {
		e := t.connected()
		in := e.ready(large)
		out := e.stalled(plainSend)
		t.both(func() { e.breaksOn(out, via.ErrRemoteDescriptor) }, func() {
			ok(regionOf(in).Deregister())
			clear(regionOf(in).Bytes())
			t.tap.heal()
			e.received(in, via.ErrProtection)
			unfilled(in)
		})
	}},
	// The handle of a deregistered region does not come to name the same memory again.
	faultTest("StaleHandle", reception, refusedWrite(plainWrite, func(e *end) {
		deregisterWindow(e)
		must(e.t.nic.Register(e.window.Bytes(), e.t.openToRDMA()))
	})),
	{name: "WriteAborted", run: func(t *fixture) {
		e := t.blank(large)
		e.cutOff(e.stalled(plainWrite))
		t.server(func() {
			t.reported(via.WriteAborted, e.VI)
			e.lost()
		})
	}},
}

// stalled has the client post the first transfer of a connection, and returns
// when its first frame has landed. The second is lost until the server's tap heals.
func (e *end) stalled(transfer maker) (d *via.Descriptor) {
	t := e.t
	t.server(func() { t.tap.withhold(1) })
	t.both(func() { d = e.send(transfer(e)) }, func() { t.awaitFrame(0) })
	return d
}

// cutOff has the client disconnect during its stalled transfer.
func (e *end) cutOff(d *via.Descriptor) {
	e.t.client(func() {
		ok(e.Disconnect())
		e.sent(d, via.ErrFlushed)
	})
}

// closesDuringWrite checks that no byte lands once the window has been closed.
func (t *fixture) closesDuringWrite(closeWindow func(*end)) {
	e := t.blank(large)
	d := e.stalled(plainWrite)
	t.both(func() { e.breaksOn(d, via.ErrRDMAProtection) }, func() {
		closeWindow(e)
		sameBytes("the start of the write", e.window.Bytes()[:small], pattern(1, small))
		clear(e.window.Bytes())
		t.tap.heal()
		t.reported(via.WriteRefused, e.VI)
		untouched("the window", e.window.Bytes())
	})
}
