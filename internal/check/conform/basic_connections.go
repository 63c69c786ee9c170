package conform

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vianet/vianet/via"
)

var basicConnections = []test{
	// Discriminators are raw bytes, which match only if they are equal, and each
	// side learns of the other.
	{name: "CSDiscriminator", run: func(t *fixture) {
		names := []string{"", "a", "a\x00", "a\x00b", "A", strings.Repeat("\xff", via.MaxDiscriminator)}
		var waiters []*via.ConnectWaiter
		t.server(func() {
			for _, name := range names {
				waiters = append(waiters, must(t.nic.PostConnectWait(name)))
			}
		})
		t.client(func() { is(errOf(t.idle().Connect("a", t.peer("ab"), waitTimeout)), via.ErrNoMatch) })
		for i := len(names) - 1; i >= 0; i-- {
			e, own := t.idle(), names[(i+1)%len(names)]
			ok(e.change(func(a *via.VIAttributes) { a.RDMAWrite, a.RDMARead = t.isClient(), !t.isClient() }))
			theirs := via.VIAttributes{Reliability: t.level, MaxTransferSize: via.MaxTransferSize, RDMAWrite: !t.isClient(), RDMARead: t.isClient()}
			t.both(func() { equal("the server's attributes", must(e.Connect(own, t.peer(names[i]), waitTimeout)), theirs) }, func() {
				r := must(waiters[i].Wait(waitTimeout))
				equal("the client's address", r.Remote, t.peer(own))
				equal("the client's attributes", r.Attributes, theirs)
				ok(r.Accept(e.VI))
			})
		}
	}},
	{name: "ConnectAcceptTO", run: func(t *fixture) {
		e := t.idle()
		r := e.abandonedRequest()
		t.server(func() { is(r.Accept(e.VI), via.ErrTimeout) })
		e.in(via.Idle)
		e.connect().works()
	}},
	// A rejected VI is idle, keeps its receives, and can ask again.
	{name: "ConnectReject", run: func(t *fixture) {
		e := t.idle()
		d := e.recv(t.buffer(small))
		t.requested(e, via.ErrRejected, func(r *via.Request) { ok(r.Reject()) })
		e.in(via.Idle)
		e.connect().exchange(d, pattern(1, small))
	}},
	// A request with no timeout waits for a server that comes later.
	{name: "ConnectRequestINF", run: func(t *fixture) {
		e := t.idle()
		t.client(func() {
			t.spawn(func() { must(e.Connect("", t.peer(service), via.Forever)) })
			e.reaches(via.ConnectPending)
			t.Sleep(5 * moment)
			e.in(via.ConnectPending)
		})
		t.both(func() { e.reaches(via.Connected) }, func() { ok(must(t.nic.ConnectWait(service, via.Forever)).Accept(e.VI)) })
		e.works()
	}},
	// Neither a server that does not answer nor a host that is not there holds a client.
	{name: "ConnectRequestTO", run: func(t *fixture) {
		e := t.idle()
		t.server(func() { must(t.nic.PostConnectWait("slow")) })
		t.client(func() {
			for _, remote := range []via.Address{t.peer("slow"), {Host: nowhere}} {
				t.timesOut(func(timeout time.Duration) error { return errOf(e.Connect("", remote, timeout)) })
				e.in(via.Idle)
			}
		})
		e.connect().works()
	}},
	// A wait that has timed out no longer matches, and a request then hears so
	// long before its own timeout.
	{name: "ConnectWaitTO", run: func(t *fixture) {
		is(errOf(t.nic.ConnectWait(service, 0)), via.ErrTimeout)
		t.timesOut(func(timeout time.Duration) error { return errOf(t.nic.ConnectWait(service, timeout)) })
		t.sync()
		is(errOf(t.idle().Connect("", t.peer(service), time.Hour)), via.ErrNoMatch)
	}},
}

// abandonedRequest returns, on the server, a request whose client has timed
// out. A short timeout can pass before the request gets through, so each try is longer.
func (e *end) abandonedRequest() (r *via.Request) {
	t := e.t
	for timeout := moment; timeout < waitTimeout; timeout *= 2 {
		var waiter *via.ConnectWaiter
		var arrived []byte
		name := fmt.Sprint(timeout)
		t.server(func() { waiter = must(t.nic.PostConnectWait(name)) })
		t.client(func() { is(errOf(e.Connect("", t.peer(name), timeout)), via.ErrTimeout) })
		t.server(func() {
			if request, err := waiter.Wait(moment); !errors.Is(err, via.ErrTimeout) {
				r, arrived = must(request, err), []byte{1}
			}
		})
		if len(t.swap(arrived)) > 0 || r != nil {
			return r
		}
	}
	failf("expected a request to reach the server, and gave up after %v", waitTimeout)
	return nil
}
