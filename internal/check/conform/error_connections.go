package conform

import (
	"strconv"
	"strings"
	"time"

	"github.com/vianet/vianet/via"
)

var overlongDiscriminator = strings.Repeat("x", via.MaxDiscriminator+1)

// A failed accept tells the client nothing, so the server can still accept or reject.
var connectionErrors = []test{
	// The levels differ, and the server mends its VI.
	{name: "ConnAccept1", run: func(t *fixture) {
		t.acceptsOnceMended(func(a *via.VIAttributes) { a.Reliability = via.ReliableReception }, via.ErrInvalidReliability)
	}},
	// The transfer sizes differ.
	{name: "ConnAccept2", run: func(t *fixture) {
		t.acceptsOnceMended(func(a *via.VIAttributes) { a.MaxTransferSize-- }, via.ErrInvalidMTU)
	}},
	// The server's VI has a connection already, which must survive.
	{name: "ConnAccept3", run: func(t *fixture) {
		busy, e := t.connected(), t.idle()
		t.requested(e, nil, func(r *via.Request) {
			is(r.Accept(busy.VI), via.ErrInvalidState)
			ok(r.Accept(e.VI))
		})
		busy.works()
		e.works()
	}},
	// The server's VI does not fit, and it rejects.
	{name: "ConnAccept4", run: func(t *fixture) {
		e := t.idle()
		t.server(func() { ok(e.change(func(a *via.VIAttributes) { a.MaxTransferSize = small })) })
		t.requested(e, via.ErrRejected, func(r *via.Request) {
			is(r.Accept(e.VI), via.ErrInvalidMTU)
			ok(r.Reject())
		})
		e.in(via.Idle)
	}},
	{name: "ConnAcceptCHanErr", run: func(t *fixture) {
		t.refusesAnsweredRequests(func(r *via.Request) error { return r.Accept(t.idle().VI) })
	}},
	{name: "ConnRejectCHanErr", run: func(t *fixture) { t.refusesAnsweredRequests((*via.Request).Reject) }},
	{name: "ConnAcceptViHanErr", run: func(t *fixture) {
		e := t.idle()
		t.requested(e, nil, func(r *via.Request) {
			refusesAll(t.deadVIs(), r.Accept)
			is(r.Accept(nil), via.ErrInvalidParameter)
			is(r.Accept(t.loopback().idle().VI), via.ErrInvalidParameter)
			ok(r.Accept(e.VI))
		})
		e.works()
	}},
	{name: "ConnectRequestErr", run: func(t *fixture) {
		t.refusesRequests(func(vi *via.VI, local string, remote via.Address, timeout time.Duration) error {
			return errOf(vi.Connect(local, remote, timeout))
		})
	}},
	{name: "ConnectWaitErr", run: func(t *fixture) {
		is(errOf(t.closed().nic.ConnectWait(service, waitTimeout)), via.ErrInvalidParameter)
		is(errOf(t.nic.ConnectWait(overlongDiscriminator, waitTimeout)), via.ErrInvalidParameter)
		full := t.loopback().nic
		for i := range via.MaxWaits {
			must(full.PostConnectWait(strconv.Itoa(i)))
		}
		is(errOf(full.ConnectWait(service, waitTimeout)), via.ErrResource)
		t.interrupts(full.Close, func() error { return errOf(full.ConnectWait("0", via.Forever)) }, via.ErrInvalidParameter)
		t.connected().works()
	}},
}

func (t *fixture) acceptsOnceMended(spoil func(*via.VIAttributes), want error) {
	e := t.idle()
	t.requested(e, nil, func(r *via.Request) {
		ok(e.change(spoil))
		is(r.Accept(e.VI), want)
		e.in(via.Idle)
		ok(e.SetAttributes(t.attributes()))
		ok(r.Accept(e.VI))
	})
	e.works()
}

func (t *fixture) refusesAnsweredRequests(call func(*via.Request) error) {
	e := t.idle()
	t.requested(e, via.ErrRejected, func(r *via.Request) {
		ok(r.Reject())
		is(call(r), via.ErrInvalidParameter)
	})
	t.requested(e, nil, func(r *via.Request) {
		ok(r.Accept(e.VI))
		is(call(r), via.ErrInvalidParameter)
	})
	e.works()
}

// refusesRequests checks the arguments of Connect or ConnectPeer.
func (t *fixture) refusesRequests(request func(*via.VI, string, via.Address, time.Duration) error) {
	refusesAll(t.deadVIs(), func(vi *via.VI) error { return request(vi, "", t.peer(service), waitTimeout) })
	e := t.idle()
	is(request(e.VI, "", t.peer(service), 0), via.ErrInvalidParameter)
	is(request(e.VI, overlongDiscriminator, t.peer(service), waitTimeout), via.ErrInvalidParameter)
	is(request(e.VI, "", t.peer(overlongDiscriminator), waitTimeout), via.ErrInvalidParameter)
	is(request(e.connect().VI, "", t.peer(service), waitTimeout), via.ErrInvalidState)
	e.works()
}
