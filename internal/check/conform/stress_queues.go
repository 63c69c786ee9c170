package conform

import (
	"slices"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

const (
	stressVIs      = 8
	stressMessages = 40 // for each VI or thread
)

var stressQueues = []test{
	// One CQ serves every queue.
	{name: "MultiCQ1", run: func(t *fixture) {
		cq := t.newCQ()
		f := t.startFlows(t.connectedOn(stressVIs, cq, cq))
		for range 2 * stressVIs * stressMessages {
			f.take(must(cq.Wait(waitTimeout)))
		}
		is(errOf(cq.Done()), via.ErrNotDone)
	}},
	// The send queues share one CQ and the receive queues another, and both are polled.
	{name: "MultiCQ2", run: func(t *fixture) {
		sendCQ, recvCQ := t.newCQ(), t.newCQ()
		f := t.startFlows(t.connectedOn(stressVIs, sendCQ, recvCQ))
		for range stressVIs * stressMessages {
			for _, cq := range []*via.CQ{sendCQ, recvCQ} {
				entry := must(poll(t, cq.Done))
				equal("the entry is for a receive queue", entry.IsRecv, cq == recvCQ)
				f.take(entry)
			}
		}
	}},
	// Each VI has a CQ and a thread of its own.
	{name: "MultiCQ3", run: func(t *fixture) {
		var cqs []*via.CQ
		var ends []*end
		for i := range stressVIs {
			cqs = append(cqs, t.newCQ())
			ends = append(ends, t.idleOn(cqs[i], cqs[i]).connect())
		}
		f := t.startFlows(ends)
		t.threads(stressVIs, func(i int) {
			for range 2 * stressMessages {
				entry := must(cqs[i].Wait(waitTimeout))
				same("the entry's VI", entry.VI, ends[i].VI)
				f.take(entry)
			}
		})
	}},
	// Every entry goes through a handler.
	{name: "MultiCQ4", run: func(t *fixture) {
		cq, calls := t.newCQ(), node.NewQueue[via.Completion](t.Node)
		f := t.startFlows(t.connectedOn(stressVIs, cq, cq))
		for range 2 * stressMessages {
			for range stressVIs {
				ok(cq.Notify(calls.Put))
			}
			for range stressVIs {
				f.take(next("a call of the handler", calls))
			}
		}
		is(errOf(cq.Done()), via.ErrNotDone)
	}},
	// A CQ in use grows and shrinks, and loses no entry.
	{name: "ResizeCQ", run: func(t *fixture) {
		cq := t.newCQ()
		f := t.startFlows(t.connectedOn(stressVIs, cq, cq))
		for left := 2 * stressVIs * stressMessages; left > 0; left-- {
			size := left + left%2*1000
			ok(cq.Resize(size))
			atLeast("the CQ's size", cq.Size(), size)
			f.take(must(cq.Wait(waitTimeout)))
		}
		is(errOf(cq.Done()), via.ErrNotDone)
	}},
}

// A flow is the descriptors of one VI that have yet to come back, oldest first.
type flow struct {
	*end
	sends, receives []*via.Descriptor
}

type flows []*flow

// numbered is the message with a given number. Some take two frames.
func numbered(number int) []byte { return pattern(number, 1+number*97%2000) }

// startFlows sends messages both ways on every connection.
func (t *fixture) startFlows(ends []*end) (all flows) {
	for i, e := range ends {
		f := &flow{end: e}
		for k := range stressMessages {
			d := t.buffer(2000)
			d.ID = uint64(i*stressMessages + k)
			f.receives = append(f.receives, e.recv(d))
		}
		all = append(all, f)
	}
	t.sync()
	for k := range stressMessages {
		for i, f := range all {
			f.sends = append(f.sends, f.send(t.message(numbered(i*stressMessages+k))))
		}
	}
	return all
}

// take checks that an entry stands for the oldest descriptor of its queue, and what that holds.
func (all flows) take(entry via.Completion) {
	i := slices.IndexFunc(all, func(f *flow) bool { return f.VI == entry.VI })
	equal("the entry names a VI of the test", i >= 0, true)
	if f := all[i]; entry.IsRecv {
		d := shift(&f.receives)
		f.completedRecv(entry, d, nil)
		sameBytes("the message", contents(d), numbered(int(d.ID)))
	} else {
		f.completedSend(entry, shift(&f.sends), nil)
	}
}

func shift(pending *[]*via.Descriptor) *via.Descriptor {
	equal("the entry has a descriptor to stand for", len(*pending) > 0, true)
	d := (*pending)[0]
	*pending = (*pending)[1:]
	return d
}
