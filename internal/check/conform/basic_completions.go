package conform

import (
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

var basicCompletions = []test{
	// A wait that times out leaves its receive posted. On an empty queue it does not wait.
	{name: "RecvWaitTO", run: func(t *fixture) {
		e := t.connected()
		is(errOf(e.RecvWait(via.Forever)), via.ErrEmpty)
		d := e.recv(t.buffer(small))
		is(errOf(e.RecvDone()), via.ErrNotDone)
		is(errOf(e.RecvWait(0)), via.ErrTimeout)
		t.timesOut(onlyErr(e.RecvWait))
		t.sync()
		e.exchange(d, pattern(1, small))
	}},
	{name: "CQWaitTO", run: func(t *fixture) {
		cq := t.newCQ()
		e := t.idleOn(nil, cq).connect()
		d := e.recv(t.buffer(small))
		is(errOf(cq.Wait(0)), via.ErrTimeout)
		t.timesOut(onlyErr(cq.Wait))
		t.sync()
		e.do(t.message(pattern(1, small)))
		e.completedRecv(must(cq.Wait(waitTimeout)), d, nil)
	}},
	// One CQ serves both queues.
	{name: "SendRecvCQ", run: func(t *fixture) {
		cq := t.newCQ()
		e := t.idleOn(cq, cq).connect()
		in := e.ready(large)
		send := func() {
			out := e.send(t.message(pattern(1, large)))
			e.completedSend(must(cq.Wait(waitTimeout)), out, nil)
		}
		receive := func() { e.completedRecv(must(poll(t, cq.Done)), in, nil) }
		t.both(send, receive)
		t.both(receive, send)
		sameBytes("the message", contents(in), pattern(1, large))
		is(errOf(cq.Done()), via.ErrNotDone)
	}},
	// Entries come in the order of completion, here the reverse of that of posting.
	{name: "CQreverse", level: reception, run: func(t *fixture) {
		cq := t.newCQ()
		ends := t.connectedOn(4, nil, cq)
		var receives []*via.Descriptor
		for _, e := range ends {
			receives = append(receives, e.ready(small))
		}
		for i := len(ends) - 1; i >= 0; i-- {
			ends[i].do(t.message(pattern(i, small)))
		}
		t.sync()
		for i := len(ends) - 1; i >= 0; i-- {
			ends[i].completedRecv(must(cq.Wait(waitTimeout)), receives[i], nil)
			sameBytes("the message", contents(receives[i]), pattern(i, small))
		}
	}},
	// A handler gets one descriptor, already dequeued, even one that completed before it was set.
	{name: "SendNotify", run: func(t *fixture) {
		e, calls := t.connected(), node.NewQueue[*via.Descriptor](t.Node)
		e.ready(large)
		e.ready(large)
		first, second := e.send(t.message(pattern(1, large))), e.send(t.message(pattern(2, large)))
		ok(e.SendNotify(calls.Put))
		same("the handler's descriptor", next("a call of the handler", calls), first)
		t.spin("the second send to complete", second.Done)
		nothing("second call of the handler", calls)
		ok(e.SendNotify(calls.Put))
		same("the handler's descriptor", next("a call of the handler", calls), second)
		ok(second.Err())
		is(errOf(e.SendDone()), via.ErrEmpty)
	}},
	// A handler may call the provider, here to set itself again.
	{name: "RecvNotify", run: func(t *fixture) {
		e, calls := t.connected(), node.NewQueue[*via.Descriptor](t.Node)
		receives := []*via.Descriptor{e.ready(large), e.ready(large), e.ready(large)}
		last := node.NewQueue[error](t.Node)
		var handler func(*via.Descriptor)
		handler = func(d *via.Descriptor) {
			calls.Put(d)
			if err := e.RecvNotify(handler); err != nil {
				last.Put(err)
			}
		}
		ok(e.RecvNotify(handler))
		nothing("call before a message", calls)
		t.sync()
		for i, d := range receives {
			e.do(t.message(pattern(i, large)))
			same("the handler's descriptor", next("a call of the handler", calls), d)
			sameBytes("the message", contents(d), pattern(i, large))
		}
		is(next("the handler to find the queue empty", last), via.ErrEmpty)
	}},
	// A CQ's handler takes one entry, even one that was there before it was set.
	{name: "SendCQNotify", run: func(t *fixture) {
		cq, calls := t.newCQ(), node.NewQueue[via.Completion](t.Node)
		e := t.idleOn(cq, nil).connect()
		e.ready(large)
		e.ready(large)
		first, second := e.send(t.message(pattern(1, large))), e.send(t.message(pattern(2, large)))
		t.spin("the sends to complete", second.Done)
		ok(cq.Notify(calls.Put))
		e.completedSend(next("a call of the handler", calls), first, nil)
		nothing("second call of the handler", calls)
		e.completedSend(must(cq.Done()), second, nil)
		is(errOf(cq.Done()), via.ErrNotDone)
	}},
	// Pending handlers take entries in the order in which they were set.
	{name: "RecvCQNotify", run: func(t *fixture) {
		cq := t.newCQ()
		e := t.idleOn(nil, cq).connect()
		handlers := []*node.Queue[via.Completion]{node.NewQueue[via.Completion](t.Node), node.NewQueue[via.Completion](t.Node)}
		for _, calls := range handlers {
			ok(cq.Notify(calls.Put))
		}
		for i, calls := range handlers {
			nothing("call before a message", calls)
			d := e.ready(large)
			e.do(t.message(pattern(i, large)))
			e.completedRecv(next("a call of the handler", calls), d, nil)
			sameBytes("the message", contents(d), pattern(i, large))
		}
		is(errOf(cq.Done()), via.ErrNotDone)
	}},
}

func (t *fixture) newCQ() *via.CQ { return must(t.nic.NewCQ(1024)) }

// connectedOn returns connections that share their CQs.
func (t *fixture) connectedOn(count int, sendCQ, recvCQ *via.CQ) []*end {
	ends := make([]*end, count)
	for i := range ends {
		ends[i] = t.idleOn(sendCQ, recvCQ).connect()
	}
	return ends
}

// completedSend checks that an entry names the send queue, and that d can be dequeued at the first try.
func (e *end) completedSend(entry via.Completion, d *via.Descriptor, want error) {
	equal("the entry", entry, via.Completion{VI: e.VI})
	got, err := e.SendDone()
	dequeued(got, err, d, want)
}

// completedRecv checks that an entry names the receive queue, and that d can be dequeued at the first try.
func (e *end) completedRecv(entry via.Completion, d *via.Descriptor, want error) {
	equal("the entry", entry, via.Completion{VI: e.VI, IsRecv: true})
	got, err := e.RecvDone()
	dequeued(got, err, d, want)
}
