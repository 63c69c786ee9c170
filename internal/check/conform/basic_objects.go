package conform

import (
	"fmt"
	"slices"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/via"
)

var basicObjects = []test{
	// The calls of the Early Adopter level, from opening a NIC to closing it.
	{name: "InterfaceEA", run: func(t *fixture) {
		own := t.on(must(t.OpenNIC(via.Config{})))
		e := own.idle()
		in, out := e.recv(own.buffer(small)), own.message(pattern(1, small))
		e.connect().in(via.Connected)
		e.do(out)
		e.expect(in, pattern(1, small))
		t.sync()
		e.hangUp()
		ok(regionOf(in).Deregister())
		ok(regionOf(out).Deregister())
		ok(e.Destroy())
		ok(own.tag.Destroy())
		ok(own.nic.Close())
	}},
	{name: "QueryNic", run: func(t *fixture) {
		a := must(t.nic.Attributes())
		equal("the NIC has a name", a.Name != "", true)
		equal("the NIC's address", a.Addr, t.Hosts()[t.Index()].Addr)
		equal("the native MTU", a.NativeMTU, t.tap.Info().MTU)
		equal("the levels", a.Levels, via.Unreliable|via.ReliableDelivery|via.ReliableReception)
		equal("the levels with RDMA Read", a.ReadLevels, via.ReliableDelivery|via.ReliableReception)
		atLeast("the largest message", via.MaxTransferSize, 32768)
		atLeast("the most segments", via.MaxSegments, 252)
		atLeast("the longest discriminator", via.MaxDiscriminator, 16)
		atLeast("the most entries of a CQ", a.Limits.CQEntries, 1024)
		sameAddrs("the NICs discovered", must(t.nic.Discover()), a.Addr, t.peer("").Host)
		t.connected().works()
		equal("the attributes after use", must(t.nic.Attributes()), a)
	}},
	{name: "CreateVi", run: func(t *fixture) {
		for _, a := range []via.VIAttributes{
			{Reliability: via.Unreliable, MaxTransferSize: 1, RDMAWrite: true},
			{Reliability: via.ReliableDelivery, MaxTransferSize: 32768, Tag: t.tag},
			{Reliability: via.ReliableReception, MaxTransferSize: via.MaxTransferSize, RDMARead: true},
		} {
			vi := must(t.nic.NewVI(a, nil, nil))
			equal("a new VI", must(vi.Query()), via.VIStatus{State: via.Idle, Attributes: a})
			ok(vi.Destroy())
		}
		t.connected().works()
	}},
	{name: "CreateCQ", run: func(t *fixture) {
		for _, size := range []int{1, 100, 1024} {
			cq := must(t.nic.NewCQ(size))
			atLeast("the CQ's size", cq.Size(), size)
			is(errOf(cq.Done()), via.ErrNotDone)
			e := t.idleOn(cq, cq)
			e.fillCQ(size)
			e.drainCQ(cq, size)
			ok(e.Destroy())
			ok(cq.Destroy())
		}
	}},
	// Memory of any alignment and length can be registered and used.
	{name: "RegisterMem", run: func(t *fixture) {
		e := t.connected()
		for skew, size := range []int{4096, 1, 63, 4097, large} {
			region := t.register(make([]byte, skew+size)[skew:])
			equal("the region's attributes", must(region.Attributes()), via.MemAttributes{Tag: t.tag})
			d := e.recv(&via.Descriptor{Segments: []via.Segment{region.Segment(0, size)}})
			t.sync()
			e.exchange(d, pattern(size, size))
			ok(region.Deregister())
		}
	}},
	// Regions over the same bytes have their own handles, attributes and lives.
	{name: "RegisterMemOverlap", level: reception, run: func(t *fixture) {
		e := t.blank(large)
		again, part := t.register(e.window.Bytes()), t.register(e.window.Bytes()[small:2*small])
		handles := []via.MemHandle{e.window.Remote(0).Handle, again.Remote(0).Handle, part.Remote(0).Handle}
		slices.Sort(handles)
		equal("the number of different handles", len(slices.Compact(handles)), 3)
		equal("the first region's attributes", must(e.window.Attributes()), t.openToRDMA())
		ok(again.Deregister())
		d := e.ready(small)
		t.client(func() { e.do(e.write(0, pattern(1, large))) })
		t.both(
			func() { e.expect(d, pattern(1, large)[small:2*small]) },
			func() { e.do(&via.Descriptor{Segments: []via.Segment{part.Segment(0, small)}}) })
	}},
	// A region that no peer could write to is moved to the VI's tag and enabled.
	{name: "SetMemAttr", level: reception, run: func(t *fixture) {
		e := t.connected()
		e.window = must(t.nic.Register(make([]byte, large), via.MemAttributes{Tag: must(t.nic.NewTag())}))
		ok(e.window.SetAttributes(t.openToRDMA()))
		equal("the region's attributes", must(e.window.Attributes()), t.openToRDMA())
		e.remote = t.shareAddress(e.window.Remote(0))
		t.client(func() { e.do(e.write(0, pattern(1, large))) })
		t.server(func() { e.holds(0, pattern(1, large)) })
	}},
	// Every attribute changes while the VI is idle, and the RDMA flags also afterwards.
	{name: "SetViAttrib", level: reception, run: func(t *fixture) {
		first := via.VIAttributes{Reliability: via.Unreliable, MaxTransferSize: 1, Tag: must(t.nic.NewTag())}
		e := &end{VI: must(t.nic.NewVI(first, nil, nil)), t: t}
		second := via.VIAttributes{Reliability: t.level, MaxTransferSize: large, Tag: t.tag, RDMARead: true}
		ok(e.SetAttributes(second))
		equal("the VI's attributes", must(e.Query()).Attributes, second)
		e.connect().works()
		ok(e.change(func(a *via.VIAttributes) { a.RDMAWrite = true }))
		e.expose(make([]byte, small))
		t.client(func() { e.do(e.write(0, pattern(1, small))) })
		t.server(func() { e.holds(0, pattern(1, small)) })
	}},
	{name: "NSGet", run: func(t *fixture) {
		names := must(t.nic.OpenNames())
		for _, host := range t.Hosts() {
			sameAddrs("the addresses of "+host.Name, must(names.Lookup(host.Name)), host.Addr)
			equal("the name of "+host.Addr.String(), must(names.Name(host.Addr)), host.Name)
		}
		ok(names.Close())
		names = must(t.nic.OpenNames(via.Host{Name: "twin", Addr: nowhere}, via.Host{Name: "twin", Addr: t.nic.Addr()}))
		sameAddrs("the addresses of a name that has two", must(names.Lookup("twin")), nowhere, t.nic.Addr())
	}},
}

func atLeast(what string, got, floor int) {
	if got < floor {
		failf("%s: expected at least %d, got %d", what, floor, got)
	}
}

func sameAddrs(what string, got []nic.Addr, want ...nic.Addr) {
	equal(what, fmt.Sprint(got), fmt.Sprint(want))
}

// fillCQ makes entries on the send CQ of a VI that is not connected, where each send fails at once.
func (e *end) fillCQ(count int) {
	for range count {
		e.send(&via.Descriptor{})
	}
}

// drainCQ checks that a CQ holds just the entries of fillCQ.
func (e *end) drainCQ(cq *via.CQ, count int) {
	for range count {
		equal("the entry", must(cq.Done()), via.Completion{VI: e.VI})
		is(errOf(e.SendDone()), via.ErrFlushed)
	}
	is(errOf(cq.Done()), via.ErrNotDone)
}
