package conform

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/via"
)

// shortPeerTimeout is for tests that wait for a provider to give its peer up. It is as
// short as is safe for a process that a busy machine keeps waiting.
var shortPeerTimeout = via.Config{PeerTimeout: 3 * time.Second}

// atEachLevel makes a test for each level, whose name it adds.
func atEachLevel(t test) []test {
	var tests []test
	for i, suffix := range []string{"Unreliable", "Delivery", "Reception"} {
		variant := t
		variant.name, variant.level = t.name+suffix, via.Unreliable<<i
		tests = append(tests, variant)
	}
	return tests
}

// faultTable is the rows of the specification's table of faults that a program can cause.
func faultTable() []test {
	row := func(name string, faults ...fault) []test { return atEachLevel(faultTest(name, 0, faults...)) }
	return slices.Concat(
		row("NoReceive", noReceive(plainSend), noReceive(immediateWrite)),
		row("ShortReceive", badReceive(oneByteShort.in(goodReceive), via.ErrLength)),
		row("BadReceive",
			badReceive(rdmaOp.in(goodReceive), via.ErrFormat),
			badReceive(otherTag.in(goodReceive), via.ErrProtection)),
		row("BadSend",
			badTransfer(unknownOp.in(plainSend), via.ErrFormat),
			overlong(plainSend),
			badTransfer(otherTag.in(plainSend), via.ErrProtection)),
		row("WriteRefused",
			refusedWrite(plainWrite, windowForbidsWrite),
			refusedWrite(plainWrite, viForbidsWrite),
			refusedWrite(plainWrite, retagWindow),
			refusedWrite(plainWrite, deregisterWindow)),
		row("ImmediateRefused", refusedImmediate(immediateWrite, windowForbidsWrite)),
		atEachLevel(test{name: "ReadRefused", run: func(t *fixture) {
			if t.level == via.Unreliable {
				badTransfer(plainRead, via.ErrFormat).run(t)
			} else {
				refusedRead(plainRead, windowForbidsRead).run(t)
			}
		}}),
	)
}

// damagedData is the rows of that table that the network causes.
func damagedData() []test {
	row := func(name string, damage dataFilter) []test {
		return atEachLevel(test{name: name, config: shortPeerTimeout, run: func(t *fixture) { t.damage(damage) }})
	}
	return slices.Concat(
		row("CorruptData", func(f wire.Frame) wire.Frame {
			f[len(f)-1] ^= 0x10
			return f
		}),
		row("TruncatedData", func(f wire.Frame) wire.Frame { return f[:len(f)-1] }),
		row("LostData", func(wire.Frame) wire.Frame { return nil }),
	)
}

// damage harms the frames of a message. A reliable level recovers if that
// happens once to each, and breaks if it goes on.
func (t *fixture) damage(harm dataFilter) {
	e := t.connected()
	d := e.ready(large)
	var ended atomic.Bool
	t.server(func() {
		t.tap.set(func(f wire.Frame) wire.Frame {
			ended.Store(len(f) < t.tap.Info().MTU) // only the last frame is not full
			if f.Attempt() > 1 {
				return f
			}
			return harm(f)
		})
	})
	t.client(func() { e.do(plainSend(e)) })
	if t.level == via.Unreliable {
		t.server(func() {
			t.spin("the last frame to arrive", ended.Load)
			e.stillWaiting()
			t.tap.heal()
		})
		e.survived(d)
		return
	}
	t.server(func() {
		e.expect(d, pattern(1, large))
		d = e.recv(t.buffer(large))
		t.tap.set(harm)
	})
	t.client(func() { e.sent(e.send(plainSend(e)), via.ErrTransport) })
	e.broke(d, false)
}
