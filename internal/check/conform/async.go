package conform

import "github.com/vianet/vianet/via"

// Snd is a send, Rcv a receive, Rdw an RDMA Write, and Rdwi one with immediate data.
var asyncFaults = []test{
	faultTest("ErrHSndForm", delivery,
		badTransfer(unknownOp.in(plainSend), via.ErrFormat),
		badTransfer(tooManySegments.in(plainSend), via.ErrFormat),
		badTransfer(negativeLength.in(plainSend), via.ErrFormat)),
	faultTest("ErrHSndLen", delivery, overlong(gatheredSend)),
	faultTest("ErrHSndLen2", reception, badTransfer(oversizedSend, via.ErrLength)),
	faultTest("ErrHSndProt1", delivery,
		badTransfer(pastItsRegion.in(plainSend), via.ErrProtection),
		badTransfer(noRegion.in(plainSend), via.ErrProtection)),
	faultTest("ErrHSndProt2", reception,
		badTransfer(deregistered.in(plainSend), via.ErrProtection),
		badTransfer(otherNIC.in(plainSend), via.ErrProtection)),
	faultTest("ErrHSndRcvQEmpty", reception, noReceive(emptySend)),

	faultTest("ErrHRcvForm", reception,
		badReceive(tooManySegments.in(goodReceive), via.ErrFormat),
		badReceive(negativeLength.in(goodReceive), via.ErrFormat)),
	faultTest("ErrHRcvLen", delivery, badReceive(func(e *end) *via.Descriptor { return e.t.buffer(large/2, 0, large/2-1) }, via.ErrLength)),
	faultTest("ErrHRcvLen2", reception, badReceive(emptySend, via.ErrLength)),
	faultTest("ErrHRcvProt", delivery,
		badReceive(pastItsRegion.in(goodReceive), via.ErrProtection),
		badReceive(noRegion.in(goodReceive), via.ErrProtection)),
	faultTest("ErrHRcvProt2", reception,
		badReceive(deregistered.in(goodReceive), via.ErrProtection),
		badReceive(otherNIC.in(goodReceive), via.ErrProtection)),

	faultTest("ErrHRdwForm", delivery, badTransfer(tooManySegments.in(plainWrite), via.ErrFormat)),
	faultTest("ErrHRdwLen", delivery, overlong(plainWrite)),
	faultTest("ErrHRdwProt1", delivery, badTransfer(otherTag.in(plainWrite), via.ErrProtection)),
	faultTest("ErrHRdwProt2", reception,
		refusedWrite(unknownHandle.in(plainWrite), nil),
		refusedWrite(pastTheWindow.in(plainWrite), nil),
		refusedWrite(wrapsAround.in(plainWrite), nil)),

	faultTest("ErrHRdwiForm", reception, badTransfer(negativeLength.in(immediateWrite), via.ErrFormat)),
	faultTest("ErrHRdwiLen", reception, overlong(immediateWrite)),
	faultTest("ErrHRdwiProt1", reception, badTransfer(pastItsRegion.in(immediateWrite), via.ErrProtection)),
	faultTest("ErrHRdwiProt2", delivery,
		refusedImmediate(unknownHandle.in(immediateWrite), nil),
		refusedImmediate(pastTheWindow.in(immediateWrite), nil)),
	faultTest("ErrHRdwiProt3", reception,
		refusedImmediate(immediateWrite, viForbidsWrite),
		refusedImmediate(immediateWrite, retagWindow)),
	faultTest("ErrHRdwiRcvQEmpty", delivery, noReceive(func(e *end) *via.Descriptor { return withImmediate(e.write(0, pattern(1, small)), 1) })),
}

func emptySend(e *end) *via.Descriptor    { return e.t.buffer() }
func gatheredSend(e *end) *via.Descriptor { return e.t.buffer(1, large-2, 1) }

// oversizedSend is one byte more than any VI allows.
func oversizedSend(e *end) *via.Descriptor {
	const pieces = 128
	d := e.t.buffer(1, via.MaxTransferSize/pieces)
	for range pieces - 1 {
		d.Segments = append(d.Segments, d.Segments[1])
	}
	return d
}

// tightQueues is how many descriptors a queue holds where a test must fill it.
// The default would take hundreds of megabytes.
const tightQueues = 50

var asyncErrors = []test{
	// A descriptor is posted twice. Then a queue is posted one more than it holds.
	{name: "ErrHSndPost2", config: via.Config{Limits: via.Limits{Descriptors: tightQueues}}, run: func(t *fixture) {
		t.refusesPosts((*via.VI).PostSend, func(e *end) *via.Descriptor { return e.write(0, pattern(1, small)) })
	}},
	{name: "ErrHRcvPost2", config: via.Config{Limits: via.Limits{Descriptors: tightQueues}}, run: func(t *fixture) {
		t.refusesPosts((*via.VI).PostRecv, goodReceive)
	}},
	// A CQ holds the NIC's limit of entries, and the handler hears of the one that is lost.
	{name: "ErrHCQ1", level: reception, config: via.Config{Limits: via.Limits{CQEntries: tightQueues}}, run: func(t *fixture) {
		cq := must(t.nic.NewCQ(t.limits().CQEntries))
		e := t.idleOn(nil, cq).connect()
		e.postReceives(tightQueues + 1)
		t.sync()
		for number := range tightQueues {
			e.sent(e.sendNumbered(number), nil)
		}
		t.sync()
		t.noErrors()
		t.sync()
		e.sent(e.sendNumbered(tightQueues), nil)
		same("the CQ of the asynchronous error", t.reported(via.QueueOverrun, nil).CQ, cq)
		for number := range tightQueues {
			equal("the message's number", numberOf(must(must(cq.Done()).Dequeue()), tightQueues), number)
		}
	}},
	// Descriptors that fail or are flushed make entries too, behind those that succeeded.
	{name: "ErrHCQ2", run: func(t *fixture) {
		cq := t.newCQ()
		e := t.idleOn(nil, cq).connect()
		good, short, behind := e.ready(large), e.ready(small), e.ready(large)
		t.both(func() {
			e.do(plainSend(e))
			e.send(plainSend(e))
			e.lost()
		}, func() {
			e.reaches(via.Broken)
			e.completedRecv(must(cq.Done()), good, nil)
			e.completedRecv(must(cq.Done()), short, via.ErrLength)
			e.completedRecv(must(cq.Done()), behind, via.ErrFlushed)
			is(errOf(cq.Done()), via.ErrNotDone)
		})
	}},
	// With no handler, an error is logged, such as a connection that breaks because the
	// peer posted a descriptor twice. Handlers run in order, so it has been logged by the
	// time that the restored handler gets the next one.
	{name: "ErrHDefault", logs: via.ConnectionLost.String(), run: func(t *fixture) {
		logged, handled := t.connected(), t.connected()
		ok(t.nic.OnError(nil))
		t.sync()
		t.both(func() {
			d := &via.Descriptor{}
			ok(logged.PostRecv(d))
			is(logged.PostRecv(d), via.ErrInvalidParameter)
		}, func() { logged.reaches(via.Broken) })
		ok(t.nic.OnError(t.errors.Put))
		t.sync()
		handled.hangUp()
	}},
}

// refusesPosts checks the two faults of posting, which go to the handler and break the VI.
func (t *fixture) refusesPosts(post func(*via.VI, *via.Descriptor) error, good maker) {
	refused := func(e *end, d *via.Descriptor, want error, code via.AsyncCode) {
		is(post(e.VI, d), want)
		same("the descriptor of the asynchronous error", t.reported(code, e.VI).Descriptor, d)
		e.in(via.Broken)
	}
	twice, overrun := t.blank(small), t.blank(small)
	t.both(func() {
		d := good(twice)
		ok(post(twice.VI, d))
		refused(twice, d, via.ErrInvalidParameter, via.PostedTwice)
	}, twice.lost)
	t.both(func() {
		for range t.limits().Descriptors {
			ok(post(overrun.VI, good(overrun)))
		}
		refused(overrun, good(overrun), via.ErrResource, via.QueueOverrun)
	}, overrun.lost)
}
