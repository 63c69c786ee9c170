package conform

import (
	"cmp"
	"errors"

	"github.com/vianet/vianet/via"
)

// A fault is a transfer from the client that must fail, with the errors that each side must see. The
// reliability level decides whether the connection survives.
type fault struct {
	// transfer makes the client's descriptor.
	transfer maker
	// receive makes the one that the server posts, if any, and spoil then changes the server.
	receive maker
	spoil   func(*end)
	// maxTransfer is that of both VIs.
	maxTransfer int

	// local is the error of a descriptor that is at fault itself, and so is never sent.
	local error
	// Otherwise the server's receive fails, or its handler is called, and the
	// client is told at the levels that promise it.
	receiveFails error
	handler      via.AsyncCode
	remote       error
}

// faultTest makes one test of some faults, each on a connection of its own.
func faultTest(name string, level via.Reliability, faults ...fault) test {
	return test{name: name, level: level, run: func(t *fixture) {
		for _, f := range faults {
			f.run(t)
		}
	}}
}

func (f fault) run(t *fixture) {
	e := t.idle()
	ok(e.change(func(a *via.VIAttributes) { a.MaxTransferSize = cmp.Or(f.maxTransfer, a.MaxTransferSize) }))
	e.connect().expose(pattern(0, 2*large))

	// The sentinel is a valid receive, which the failed transfer must not consume.
	var receive, sentinel *via.Descriptor
	t.both(func() { sentinel = e.recv(t.buffer(large)) }, func() {
		if f.receive != nil {
			receive = e.recv(f.receive(e))
		}
		if f.handler != via.RecvQueueEmpty {
			sentinel = e.recv(t.buffer(large))
		}
		if f.spoil != nil {
			f.spoil(e)
		}
	})
	t.both(func() { f.provoke(e) }, func() { f.observe(e, receive) })
	sameBytes("the window", e.window.Bytes(), pattern(0, 2*large))
	if t.level == via.Unreliable {
		e.survived(sentinel)
	} else {
		e.broke(sentinel, t.isClient() == (f.local != nil))
	}
	t.sync()
}

func (f fault) provoke(e *end) {
	d, want := f.transfer(e), f.local
	if answered := d.Op == via.OpRead || d.Op == via.OpAtomic; want == nil && (answered || e.t.level == via.ReliableReception) {
		want = f.remote
	}
	e.sent(e.send(d), want)
	if d.Op == via.OpRead && f.local == nil {
		unfilled(d)
	}
}

func (f fault) observe(e *end, receive *via.Descriptor) {
	switch {
	case f.local != nil:
	case f.receiveFails != nil:
		e.received(receive, f.receiveFails)
		if errors.Is(f.receiveFails, via.ErrProtection) && regionOf(receive) != nil {
			unfilled(receive)
		}
	default:
		e.t.reported(f.handler, e.VI)
	}
}

// survived checks that the next message each way is the first to reach a good receive.
func (e *end) survived(sentinel *via.Descriptor) {
	if sentinel == nil {
		sentinel = e.recv(e.t.buffer(large))
	}
	e.t.sync()
	e.in(via.Connected)
	e.exchange(sentinel, pattern(2, small))
}

// broke checks that the VI is broken and flushes its descriptors. Unless it saw the cause, its error
// handler must also be called.
func (e *end) broke(sentinel *via.Descriptor, sawCause bool) {
	if !sawCause {
		e.lost()
	}
	if sentinel != nil {
		e.received(sentinel, via.ErrFlushed)
		unfilled(sentinel)
	}
	e.in(via.Broken)
	e.sent(e.send(e.t.buffer(small)), via.ErrFlushed)
	e.received(e.recv(e.t.buffer(small)), via.ErrFlushed)
}
