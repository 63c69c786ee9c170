package conform

import (
	"strconv"
	"time"

	"github.com/vianet/vianet/via"
)

var peerRequests = []test{
	// The requests cross, and each end learns the other's attributes.
	{name: "Simultaneous", run: func(t *fixture) {
		e := t.idle()
		ok(e.change(func(a *via.VIAttributes) { a.RDMARead = t.isClient() }))
		t.sync()
		theirs := via.VIAttributes{Reliability: t.level, MaxTransferSize: via.MaxTransferSize, RDMAWrite: true, RDMARead: !t.isClient()}
		equal("the peer's attributes", must(e.askPeer("", waitTimeout).PeerWait()), theirs)
		e.works()
	}},
	{name: "LowerAddressFirst", run: func(t *fixture) { t.peersInTurn(t.client, t.server) }},
	{name: "HigherAddressFirst", run: func(t *fixture) { t.peersInTurn(t.server, t.client) }},
	// Polling gives the outcome once, and receives posted beforehand are kept.
	{name: "Done", run: func(t *fixture) {
		e := t.idle()
		d := e.ready(small)
		must(poll(t, e.askPeer("", waitTimeout).PeerDone))
		is(errOf(e.PeerDone()), via.ErrInvalidState)
		e.exchange(d, pattern(1, small))
	}},
	{name: "OneDiscriminator", run: func(t *fixture) {
		e := t.idle()
		ok(e.ConnectPeer(service, t.peer(service), waitTimeout))
		must(e.PeerWait())
		e.works()
	}},
	// The nodes ask in opposite orders, and each VI gets its own peer.
	{name: "Many", run: func(t *fixture) {
		const count = 32
		ends, receives := make([]*end, count), make([]*via.Descriptor, count)
		for i := range count {
			if t.isClient() {
				i = count - 1 - i
			}
			ends[i] = t.idle()
			receives[i] = ends[i].askPeer(strconv.Itoa(i), waitTimeout).recv(t.buffer(small))
		}
		t.sync()
		for i, e := range ends {
			must(e.PeerWait())
			e.exchange(receives[i], pattern(i, small))
		}
	}},
	{name: "Timeout", run: func(t *fixture) {
		e := t.idle()
		t.client(func() {
			t.timesOut(func(timeout time.Duration) error { return errOf(e.askPeer("alone", timeout).PeerWait()) })
		})
		e.in(via.Idle)
		must(e.askPeer("", waitTimeout).PeerWait())
		e.works()
	}},
	// Disconnect withdraws a request, which then matches nothing.
	{name: "Withdraw", run: func(t *fixture) {
		e := t.idle()
		t.client(func() {
			ok(e.askPeer("", via.Forever).Disconnect())
			e.in(via.Idle)
		})
		t.server(func() { is(errOf(e.askPeer("", moment).PeerWait()), via.ErrTimeout) })
		e.connect().works()
	}},
	// Both halves of both addresses must match.
	{name: "WrongAddress", run: func(t *fixture) {
		t.server(func() { ok(t.idle().ConnectPeer("b", t.peer("a"), via.Forever)) })
		t.client(func() {
			for _, names := range [][2]string{{"x", "b"}, {"a", "x"}, {"b", "a"}, {"", "ba"}} {
				e := t.idle()
				ok(e.ConnectPeer(names[0], t.peer(names[1]), moment))
				is(errOf(e.PeerWait()), via.ErrTimeout)
			}
			e := t.idle()
			ok(e.ConnectPeer("a", t.peer("b"), waitTimeout))
			must(e.PeerWait())
		})
	}},
	// A peer matches neither a client nor a server.
	{name: "NotClientServer", run: func(t *fixture) {
		var waiter *via.ConnectWaiter
		t.server(func() {
			ok(t.idle().ConnectPeer("peer", t.peer("peer"), via.Forever))
			waiter = must(t.nic.PostConnectWait(service))
		})
		t.client(func() {
			e := t.idle()
			is(errOf(e.Connect("peer", t.peer("peer"), waitTimeout)), via.ErrNoMatch)
			ok(e.ConnectPeer(service, t.peer(service), moment))
			is(errOf(e.PeerWait()), via.ErrTimeout)
		})
		t.server(func() { is(errOf(waiter.Wait(moment)), via.ErrTimeout) })
	}},
	{name: "LevelMismatch", run: func(t *fixture) {
		t.peersDiffer(func(a *via.VIAttributes) { a.Reliability = reception }, via.ErrInvalidReliability)
	}},
	{name: "SizeMismatch", run: func(t *fixture) {
		t.peersDiffer(func(a *via.VIAttributes) { a.MaxTransferSize = large }, via.ErrInvalidMTU)
	}},
	{name: "RequestErr", run: func(t *fixture) {
		t.refusesRequests((*via.VI).ConnectPeer)
		refusesAll(t.deadVIs(), onlyErr((*via.VI).PeerDone))
		refusesAll(t.deadVIs(), onlyErr((*via.VI).PeerWait))
		is(errOf(t.idle().PeerWait()), via.ErrInvalidState)
	}},
	{name: "Self", run: func(t *fixture) { t.peersLocally(t.idle(), t.idle()) }},
}

// sharedNIC uses several handles of one NIC, as several processes of a node do.
var sharedNIC = []test{
	{name: "HandlesAsPeers", run: func(t *fixture) { t.peersLocally(t.idle(), t.another(via.Config{}).idle()) }},
	{name: "HandlesConnect", run: func(t *fixture) {
		a, b := t.idle(), t.another(via.Config{}).idle()
		connectLocally(a, b)
		a.passes(b, pattern(1, large))
		b.passes(a, pattern(2, large))
	}},
	// Each request goes to one of the handles that wait, and a third finds none
	// left. The first handle is slow, so that both are offered to it.
	{name: "HandlesShareDiscriminator", run: func(t *fixture) {
		ends := []*end{t.idle(), t.another(via.Config{}).idle()}
		var waiters []*via.ConnectWaiter
		t.server(func() {
			for _, e := range ends {
				waiters = append(waiters, must(e.t.nic.PostConnectWait(service)))
			}
			t.tap.muted.Store(true)
		})
		t.spawn(func() {
			t.Sleep(moment)
			t.tap.muted.Store(false)
		})
		t.threads(len(ends), func(i int) {
			e := ends[i]
			d := e.recv(e.t.buffer(small))
			if t.isClient() {
				must(e.Connect("", t.peer(service), waitTimeout))
			} else {
				ok(must(waiters[i].Wait(waitTimeout)).Accept(e.VI))
			}
			e.exchange(d, pattern(1, small))
		})
		t.client(func() { is(errOf(t.idle().Connect("", t.peer(service), waitTimeout)), via.ErrNoMatch) })
	}},
	// Closing a handle ends its own connections and waits, and no other handle's.
	{name: "HandleCloses", run: func(t *fixture) {
		other := t.another(via.Config{})
		stays, goes := t.connected(), other.connected()
		t.both(goes.lost, func() {
			must(other.nic.PostConnectWait(service))
			ok(other.nic.Close())
		})
		t.client(func() { is(errOf(t.idle().Connect("", t.peer(service), waitTimeout)), via.ErrNoMatch) })
		stays.works()
	}},
	// A region's handle means nothing to the VIs of another NIC handle.
	{name: "HandlesKeepMemoryApart", level: reception, run: func(t *fixture) {
		window := must(t.nic.Register(make([]byte, large), via.MemAttributes{RDMAWrite: true}))
		e := t.another(via.Config{}).connected()
		e.remote = t.shareAddress(window.Remote(0))
		t.both(func() { e.breaksOn(e.send(plainWrite(e)), via.ErrRDMAProtection) }, func() { e.t.reported(via.WriteRefused, e.VI) })
		untouched("the other handle's region", window.Bytes())
	}},
}

// askPeer starts the request that matches the other node's of the same name.
func (e *end) askPeer(name string, timeout time.Duration) *end {
	t := e.t
	ok(e.ConnectPeer(t.Name()+name, t.peer(t.Hosts()[1-t.Index()].Name+name), timeout))
	return e
}

// peersInTurn has one node ask well before the other.
func (t *fixture) peersInTurn(early, late func(step func())) {
	e := t.idle()
	early(func() {
		e.askPeer("", via.Forever)
		t.Sleep(moment)
		is(errOf(e.PeerDone()), via.ErrNotDone)
		e.in(via.ConnectPending)
		e.sent(e.send(t.buffer(small)), via.ErrFlushed)
	})
	late(func() { e.askPeer("", waitTimeout) })
	must(e.PeerWait())
	e.works()
}

// peersDiffer checks that both peers hear of a mismatch, and connect once it is mended.
func (t *fixture) peersDiffer(spoil func(*via.VIAttributes), want error) {
	e := t.idle()
	t.server(func() { ok(e.change(spoil)) })
	is(errOf(e.askPeer("", waitTimeout).PeerWait()), want)
	e.in(via.Idle)
	ok(e.SetAttributes(t.attributes()))
	t.sync()
	must(e.askPeer("", waitTimeout).PeerWait())
	e.works()
}

// peersLocally connects two VIs of this node, which even have the same address.
func (t *fixture) peersLocally(a, b *end) {
	ok(a.ConnectPeer(service, t.self(service), waitTimeout))
	ok(b.ConnectPeer(service, t.self(service), waitTimeout))
	must(a.PeerWait())
	must(b.PeerWait())
	a.passes(b, pattern(1, large))
	b.passes(a, pattern(2, large))
}
