package conform

import (
	"math"

	"github.com/vianet/vianet/via"
)

var basicTransfers = []test{
	// Sizes go either side of a frame's, whatever the headers take of it.
	{name: "SendRecv", run: func(t *fixture) {
		e, mtu := t.connected(), must(t.nic.Attributes()).NativeMTU
		sizes := []int{1, small, large, 32768}
		for size := mtu - 100; size <= mtu; size++ {
			sizes = append(sizes, size)
		}
		var receives []*via.Descriptor
		for _, size := range sizes {
			receives = append(receives, e.recv(t.buffer(size+size%2)))
		}
		t.sync()
		for i, size := range sizes {
			equal("the send's length", e.do(t.message(pattern(size, size))).Length, size)
			e.expect(receives[i], pattern(size, size))
		}
	}},
	{name: "SendDS", run: func(t *fixture) {
		sizes, total := mostSegments()
		t.carry(total, sizes, []int{total})
	}},
	{name: "SendDSzero", run: func(t *fixture) {
		t.carry(large, []int{0, small, 0, 0, large - small, 0}, []int{large})
		t.carry(0, []int{0}, []int{small})
	}},
	// A send with no segments is an empty message, and uses up a receive.
	{name: "SendNone", run: func(t *fixture) { t.carry(0, []int{}, []int{small}) }},
	// Segments fill in order, and the last ones are left over.
	{name: "RecvDS", run: func(t *fixture) {
		sizes, total := mostSegments()
		t.carry(total, []int{total}, sizes)
		t.carry(total/2, []int{total / 2}, sizes)
	}},
	{name: "RecvDSzero", run: func(t *fixture) {
		t.carry(large, []int{large}, []int{0, small, 0, 0, large - small, 0})
		t.carry(0, []int{0}, []int{0})
	}},
	// A receive with no segments takes an empty message, and its immediate data.
	{name: "RecvNone", run: func(t *fixture) {
		e := t.connected()
		d := e.ready()
		e.do(withImmediate(t.buffer(), 7))
		e.expect(d, nil)
		hasImmediate(d, 7)
	}},
	// One receive is used throughout, so that what it held before cannot show through.
	{name: "RecvImmed", run: func(t *fixture) {
		e := t.connected()
		d := e.ready(large)
		for _, value := range []uint32{0, 0x01020304, math.MaxUint32} {
			e.do(withImmediate(t.message(pattern(1, large)), value))
			e.expect(d, pattern(1, large))
			hasImmediate(d, value)
			equal("the receive was used by an RDMA Write", d.RemoteWrite, false)
			e.recv(d)
			t.sync()
		}
		e.exchange(d, pattern(2, large))
		equal("a plain message has immediate data", d.HasImmediate, false)
	}},
	{name: "SendSelf", run: func(t *fixture) {
		for _, handle := range []*fixture{t, t.loopback()} {
			a, b := handle.idle(), handle.idle()
			connectLocally(a, b)
			a.passes(b, pattern(1, large))
			b.passes(a, pattern(2, small))
		}
	}},
	// Only a write with immediate data uses a receive, and leaves its buffer alone.
	{name: "RdmaWrite", level: reception, run: func(t *fixture) {
		e, data := t.blank(3*large), pattern(1, 2*large)
		d := e.ready(small)
		t.client(func() { e.do(e.write(5, data[:large])) })
		t.server(func() {
			e.holds(5, data[:large])
			e.stillWaiting()
		})
		t.both(func() { e.do(withImmediate(e.write(5+large, data[large:]), 9)) }, func() {
			e.received(d, nil)
			equal("the receive was used by an RDMA Write", d.RemoteWrite, true)
			equal("the receive's length", d.Length, large)
			hasImmediate(d, 9)
			unfilled(d)
			e.holds(5, data)
		})
	}},
	{name: "WriteDS", level: reception, run: func(t *fixture) {
		sizes, total := mostSegments()
		e := t.blank(total + small)
		t.client(func() { equal("the write's length", e.do(e.write(1, pattern(1, total), sizes...)).Length, total) })
		t.server(func() { e.holds(1, pattern(1, total)) })
	}},
	{name: "WriteDSzero", run: func(t *fixture) {
		e := t.blank(large)
		d := e.ready()
		t.client(func() {
			e.do(e.write(0, nil))
			e.do(e.write(small, pattern(1, small), 0, 1, 0, small-1, 0))
			e.do(withImmediate(e.rdma(via.OpWrite, 0, t.buffer()), 3))
		})
		t.server(func() {
			e.expect(d, nil)
			hasImmediate(d, 3)
			e.holds(small, pattern(1, small))
		})
	}},
	{name: "WriteSelf", level: reception, run: func(t *fixture) {
		for _, handle := range []*fixture{t, t.loopback()} {
			a, b := handle.idle(), handle.idle()
			connectLocally(a, b)
			b.window = must(handle.nic.Register(make([]byte, 2*large), handle.openToRDMA()))
			a.remote = b.window.Remote(small)
			a.do(a.write(0, pattern(1, large)))
			b.holds(small, pattern(1, large))
		}
	}},
}

// carry passes a message each way, gathered from segments of some sizes and
// scattered into segments of others.
func (t *fixture) carry(size int, gather, scatter []int) {
	e := t.connected()
	d := e.ready(scatter...)
	equal("the send's length", e.do(t.message(pattern(t.Index(), size), gather...)).Length, size)
	e.expect(d, pattern(1-t.Index(), size))
}

func hasImmediate(d *via.Descriptor, value uint32) {
	equal("the receive has immediate data", d.HasImmediate, true)
	equal("the immediate data", d.Immediate, value)
}
