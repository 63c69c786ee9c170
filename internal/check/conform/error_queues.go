package conform

import "github.com/vianet/vianet/via"

var queueErrors = []test{
	// Before a connection, a send fails at once and a receive stays posted.
	{name: "PostSendErr", run: func(t *fixture) {
		refusesAll(t.deadVIs(), func(vi *via.VI) error { return vi.PostSend(&via.Descriptor{}) })
		e := t.idle()
		is(e.PostSend(nil), via.ErrInvalidParameter)
		d := e.send(t.message(pattern(1, small)))
		got, err := e.SendDone()
		dequeued(got, err, d, via.ErrFlushed)
		e.in(via.Idle)
	}},
	{name: "PostRecvErr", run: func(t *fixture) {
		refusesAll(t.deadVIs(), func(vi *via.VI) error { return vi.PostRecv(&via.Descriptor{}) })
		e := t.idle()
		is(e.PostRecv(nil), via.ErrInvalidParameter)
		is(errOf(e.RecvDone()), via.ErrEmpty)
	}},
	{name: "SendDoneViHanErr", run: func(t *fixture) { refusesAll(t.deadVIs(), onlyErr((*via.VI).SendDone)) }},
	{name: "RecvDoneViHanErr", run: func(t *fixture) { refusesAll(t.deadVIs(), onlyErr((*via.VI).RecvDone)) }},
	{name: "SendWaitViHanErr", run: func(t *fixture) {
		refusesAll(t.deadVIs(), func(vi *via.VI) error { return errOf(vi.SendWait(waitTimeout)) })
	}},
	// The NIC may also close during the wait.
	{name: "RecvWaitViHanErr", run: func(t *fixture) {
		refusesAll(t.deadVIs(), func(vi *via.VI) error { return errOf(vi.RecvWait(waitTimeout)) })
		e := t.loopback().idle()
		e.recv(&via.Descriptor{})
		t.interrupts(e.t.nic.Close, func() error { return errOf(e.RecvWait(via.Forever)) }, via.ErrInvalidParameter)
	}},
	{name: "SendNotifyViHanErr", run: func(t *fixture) { t.refusesNotify((*via.VI).SendNotify) }},
	{name: "RecvNotifyViHanErr", run: func(t *fixture) { t.refusesNotify((*via.VI).RecvNotify) }},
	// Only the queue that has the CQ refuses a wait.
	{name: "RecvWaitCQErr", run: func(t *fixture) {
		recvHasCQ, sendHasCQ := t.idleOn(nil, t.newCQ()), t.idleOn(t.newCQ(), nil)
		for _, e := range []*end{recvHasCQ, sendHasCQ} {
			e.recv(t.buffer(small))
			e.send(t.buffer(small))
		}
		is(errOf(recvHasCQ.RecvWait(waitTimeout)), via.ErrResource)
		is(errOf(recvHasCQ.SendWait(waitTimeout)), via.ErrFlushed)
		is(errOf(sendHasCQ.SendWait(waitTimeout)), via.ErrResource)
		sendHasCQ.stillWaiting()
	}},
	{name: "SendNotifyCQErr", run: func(t *fixture) {
		cq := t.newCQ()
		e := t.idleOn(cq, nil)
		d := e.send(t.buffer(small))
		is(e.SendNotify(ignore), via.ErrResource)
		e.completedSend(must(cq.Done()), d, via.ErrFlushed)
	}},
	{name: "RecvNotifyCQErr", run: func(t *fixture) {
		cq := t.newCQ()
		e := t.idleOn(nil, cq)
		d := e.recv(t.buffer(small))
		is(e.RecvNotify(ignore), via.ErrResource)
		ok(e.Disconnect())
		e.completedRecv(must(cq.Done()), d, via.ErrFlushed)
	}},
	{name: "CreateCQErr", run: func(t *fixture) {
		is(errOf(t.closed().nic.NewCQ(1)), via.ErrInvalidParameter)
		is(errOf(t.nic.NewCQ(0)), via.ErrInvalidParameter)
		is(errOf(t.nic.NewCQ(-1)), via.ErrInvalidParameter)
	}},
	{name: "DestroyCQErr", run: func(t *fixture) {
		refusesAll(t.deadCQs(), (*via.CQ).Destroy)
		cq := t.newCQ()
		for _, queues := range [][2]*via.CQ{{cq, nil}, {nil, cq}, {cq, cq}} {
			e := t.idleOn(queues[0], queues[1])
			is(cq.Destroy(), via.ErrResource)
			ok(e.Destroy())
		}
		ok(cq.Destroy())
	}},
	{name: "ResizeCQErr", run: func(t *fixture) {
		refusesAll(t.deadCQs(), func(cq *via.CQ) error { return cq.Resize(1) })
		cq := t.newCQ()
		is(cq.Resize(0), via.ErrInvalidParameter)
		is(cq.Resize(t.limits().CQEntries+1), via.ErrResource)
		e := t.idleOn(cq, nil)
		e.fillCQ(5)
		is(cq.Resize(4), via.ErrResource)
		ok(cq.Resize(5))
		e.drainCQ(cq, 5)
	}},
	{name: "CQDoneHanErr", run: func(t *fixture) { refusesAll(t.deadCQs(), onlyErr((*via.CQ).Done)) }},
	// The CQ may also be destroyed during the wait.
	{name: "CQWaitHanErr", run: func(t *fixture) {
		refusesAll(t.deadCQs(), func(cq *via.CQ) error { return errOf(cq.Wait(waitTimeout)) })
		cq := t.newCQ()
		t.interrupts(cq.Destroy, func() error { return errOf(cq.Wait(via.Forever)) }, via.ErrInvalidParameter)
	}},
	{name: "CQNotifyHanErr", run: func(t *fixture) {
		refusesAll(t.deadCQs(), func(cq *via.CQ) error { return cq.Notify(ignore) })
		is(t.newCQ().Notify(nil), via.ErrInvalidParameter)
	}},
}

func ignore[T any](T) {}

func (t *fixture) refusesNotify(notify func(*via.VI, func(*via.Descriptor)) error) {
	refusesAll(t.deadVIs(), func(vi *via.VI) error { return notify(vi, ignore) })
	is(notify(t.idle().VI, nil), via.ErrInvalidParameter)
	is(notify(t.idle().VI, ignore), via.ErrEmpty)
}

// interrupts checks that an action ends a call that blocks, with the given error.
func (t *fixture) interrupts(action, blocks func() error, want error) {
	outcome := t.blocked(blocks)
	ok(action())
	is(next("the call to return", outcome), want)
}
