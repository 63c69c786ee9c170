package conform

import (
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// A departure is a way for the server to leave a connection.
type departure struct {
	name   string
	config via.Config
	leave  func(*end)
	// oldestSend is the outcome of the send that the client has under way.
	oldestSend error
}

var departures = []departure{
	{name: "PeerDisconnects", leave: func(e *end) { ok(e.Disconnect()) }, oldestSend: via.ErrFlushed},
	{name: "PeerCloses", leave: func(e *end) { ok(e.t.nic.Close()) }, oldestSend: via.ErrFlushed},
	// With its device unplugged, the NIC frees its port without a word, as a killed process does.
	{name: "PeerKilled", oldestSend: via.ErrTransport, leave: func(e *end) {
		e.t.tap.unplug()
		ok(e.t.nic.Close())
	}},
	{name: "PeerSilent", config: shortPeerTimeout, oldestSend: via.ErrTransport, leave: func(e *end) { e.t.tap.muted.Store(true) }},
}

func lostPeers() []test {
	var tests []test
	for _, d := range departures {
		tests = append(tests,
			test{name: d.name + "Busy", config: d.config, run: d.whileBusy},
			test{name: d.name + "Idle", config: d.config, run: d.whileIdle},
			test{name: d.name + "Unreliable", config: d.config, level: via.Unreliable, run: d.whileIdle})
	}
	return append(tests, test{name: "PeerPauses", run: peerPauses}, test{name: "DeviceFails", run: deviceFails})
}

// whileBusy has two sends under way and a receive that reports to a CQ, and a thread waiting for each.
func (d departure) whileBusy(t *fixture) {
	cq := t.newCQ()
	e := t.idleOn(nil, cq).connect().expose(make([]byte, large))
	receive := e.ready(small)
	oldest := e.stalled(plainWrite)
	var behind *via.Descriptor
	var waiters []*node.Queue[error]
	var onCQ *node.Queue[error]
	t.client(func() {
		behind = e.send(plainRead(e))
		onCQ = t.blocked(func() error { return errOf(cq.Wait(via.Forever)) })
		for range 2 {
			waiters = append(waiters, t.blocked(func() error { return errOf(e.SendWait(via.Forever)) }))
		}
	})
	t.both(func() {
		for _, outcome := range waiters {
			equal("the wait returned an error", next("a waiter to wake", outcome) != nil, true)
		}
		is(oldest.Err(), d.oldestSend)
		is(behind.Err(), via.ErrFlushed)
		ok(next("the waiter on the CQ to wake", onCQ))
		is(receive.Err(), via.ErrFlushed)
		e.lost()
	}, func() { d.depart(e) })
}

// whileIdle has nothing to send, and receives that two threads and a handler wait for.
func (d departure) whileIdle(t *fixture) {
	e := t.connected()
	var waiters []*node.Queue[error]
	t.client(func() {
		e.postReceives(3)
		notified := node.NewQueue[error](t.Node)
		ok(e.RecvNotify(func(d *via.Descriptor) { notified.Put(d.Err()) }))
		waiters = append(waiters, notified)
		for range 2 {
			waiters = append(waiters, t.blocked(func() error { return errOf(e.RecvWait(via.Forever)) }))
		}
	})
	t.both(func() {
		for _, outcome := range waiters {
			is(next("a waiter to wake", outcome), via.ErrFlushed)
		}
		e.broke(nil, false)
	}, func() { d.depart(e) })
}

// depart makes the server leave, and ignores the errors that this causes there.
func (d departure) depart(e *end) {
	ok(e.t.nic.OnError(ignore))
	d.leave(e)
}

// peerPauses silences the server for a second, with one connection busy and one idle.
func peerPauses(t *fixture) {
	busy, idle := t.connected(), t.connected()
	d := busy.ready(large)
	t.server(func() { t.tap.muted.Store(true) })
	t.both(func() { busy.do(plainSend(busy)) }, func() {
		t.Sleep(time.Second + 5*moment)
		t.tap.muted.Store(false)
		busy.expect(d, pattern(1, large))
	})
	idle.works()
}

// deviceFails takes a node's own device away, under a connection and a wait for another.
func deviceFails(t *fixture) {
	cq := t.newCQ()
	e := t.idleOn(nil, cq).connect()
	d := e.ready(small)
	t.server(func() {
		connection := t.blocked(func() error { return errOf(t.nic.ConnectWait(service, via.Forever)) })
		completion := t.blocked(func() error { return errOf(cq.Wait(via.Forever)) })
		t.tap.unplug()
		t.reported(via.Catastrophic, nil)
		is(next("the wait for a connection to end", connection), via.ErrNotReachable)
		ok(next("the wait on the CQ to end", completion))
		is(d.Err(), via.ErrFlushed)
		is(errOf(t.idle().Connect("", t.peer(service), waitTimeout)), via.ErrNotReachable)
		ok(t.nic.Close())
	})
	t.client(e.lost)
}
