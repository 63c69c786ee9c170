package conform

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/vianet/vianet/via"
)

const stressThreadCount = 16

var stressThreads = []test{
	// Each thread plays ping-pong on a VI of its own.
	{name: "MultiThread1", run: func(t *fixture) {
		ends := t.connectedOn(stressVIs, nil, nil)
		var receives []*via.Descriptor
		for _, e := range ends {
			receives = append(receives, e.ready(large))
		}
		t.threads(stressVIs, func(i int) {
			for k := range stressMessages {
				data := numbered(i*stressMessages + k)
				if t.isClient() {
					ends[i].do(t.message(data))
				}
				ends[i].expect(receives[i], data)
				clear(regionOf(receives[i]).Bytes())
				ends[i].recv(receives[i])
				if !t.isClient() {
					ends[i].do(t.message(data))
				}
			}
		})
	}},
	// Threads share a receive queue, and each message goes to just one of them.
	{name: "MultiThread2", run: func(t *fixture) {
		e := t.connected()
		t.sharedReceives(e, func() *via.Descriptor { return must(e.RecvWait(waitTimeout)) })
	}},
	// Threads share a CQ, and each finds a descriptor for its entry at the first try.
	{name: "MultiThread3", run: func(t *fixture) {
		cq := t.newCQ()
		t.sharedReceives(t.idleOn(nil, cq).connect(), func() *via.Descriptor { return must(must(cq.Wait(waitTimeout)).Dequeue()) })
	}},
	// Threads create and destroy objects beside a transfer. The limits leave no room for a leak.
	{name: "MultiThread4", config: via.Config{Limits: via.Limits{Tags: stressThreadCount + 1, CQs: stressThreadCount, VIs: stressThreadCount + 1}}, run: func(t *fixture) {
		e := t.connected()
		transfer := t.spawn(e.works)
		t.threads(stressThreadCount, func(int) {
			for range stressMessages {
				tag, cq := must(t.nic.NewTag()), t.newCQ()
				region := must(t.nic.Register(make([]byte, small), via.MemAttributes{Tag: tag}))
				vi := must(t.nic.NewVI(via.VIAttributes{Reliability: t.level, Tag: tag}, cq, cq))
				t.Yield()
				ok(errors.Join(vi.Destroy(), region.Deregister(), cq.Destroy(), tag.Destroy()))
			}
		})
		transfer.Wait()
	}},
	// 64 threads send on one VI. Each message arrives once, intact, and in its thread's order.
	{name: "MultiVISend", run: func(t *fixture) {
		const threads, each = 64, 20
		e := t.connected()
		t.server(func() { e.postReceives(threads * each) })
		t.both(func() {
			t.threads(threads, func(i int) {
				for k := range each {
					e.sendNumbered(i*each + k)
					must(e.SendWait(waitTimeout))
				}
			})
		}, func() {
			var arrived [threads]int
			for range threads * each {
				number := numberOf(must(e.RecvWait(waitTimeout)), threads*each)
				equal(fmt.Sprint("the next message of thread ", number/each), number%each, arrived[number/each])
				arrived[number/each]++
			}
		})
	}},
	// Threads connect to one discriminator, exchange a message and disconnect, again and again.
	{name: "CSconn", run: func(t *fixture) {
		const each = 5
		t.threads(stressThreadCount, func(i int) {
			e := t.idle()
			for k := range each {
				if t.isClient() {
					e.call(i*each + k)
				} else {
					e.serve(stressThreadCount * each)
				}
				ok(e.Disconnect())
			}
		})
		t.server(func() {
			for range stressThreadCount * each {
				equal("the asynchronous error", next("a lost connection", t.errors).Code, via.ConnectionLost)
			}
		})
	}},
}

func (e *end) postReceives(count int) {
	for range count {
		e.recv(e.t.buffer(2000))
	}
}

// sendNumbered posts a message that says which it is.
func (e *end) sendNumbered(number int) *via.Descriptor {
	return e.send(withImmediate(e.t.message(numbered(number)), uint32(number)))
}

// numberOf checks a message from sendNumbered, and returns its number.
func numberOf(d *via.Descriptor, limit int) int {
	equal("the message has a number that was sent", d.HasImmediate && int(d.Immediate) < limit, true)
	sameBytes("the message", contents(d), numbered(int(d.Immediate)))
	return int(d.Immediate)
}

// sharedReceives streams messages to threads that all get them through take.
func (t *fixture) sharedReceives(e *end, take func() *via.Descriptor) {
	const total = stressThreadCount * stressMessages
	var taken [total]atomic.Bool
	t.server(func() { e.postReceives(total) })
	t.both(func() {
		for number := range total {
			e.sendNumbered(number)
		}
		for range total {
			must(e.SendWait(waitTimeout))
		}
	}, func() {
		t.threads(stressThreadCount, func(int) {
			for range stressMessages {
				equal("the message was taken before", taken[numberOf(take(), total)].Swap(true), false)
			}
		})
	})
}

// call connects to a server thread, trying again while none waits, and has it echo a message.
func (e *end) call(number int) {
	reply := e.recv(e.t.buffer(2000))
	e.t.retry(via.ErrNoMatch, func() error { return errOf(e.Connect("", e.t.peer(service), waitTimeout)) })
	e.sent(e.sendNumbered(number), nil)
	e.expect(reply, numbered(number))
}

// serve answers one call, and waits for its client to hang up.
func (e *end) serve(limit int) {
	request, spare := e.recv(e.t.buffer(2000)), e.recv(e.t.buffer())
	ok(must(e.t.nic.ConnectWait(service, waitTimeout)).Accept(e.VI))
	e.received(request, nil)
	e.sent(e.sendNumbered(numberOf(request, limit)), nil)
	e.received(spare, via.ErrFlushed)
}

// retry repeats a call until it succeeds, as long as it fails in the one way that is allowed.
func (t *fixture) retry(allowed error, call func() error) {
	err := call()
	for deadline := t.Now() + waitTimeout; errors.Is(err, allowed) && t.Now() < deadline; err = call() {
		t.Sleep(moment / 4)
	}
	ok(err)
}
