package via

import (
	"time"

	"github.com/vianet/vianet/sched"
)

// A ConnectionLost error waits for the program to take the messages that came before
// it, because many handlers end the program. The timeouts are for a program that
// waits for the handler instead.
const (
	// dequeueTimeout is how long the program may take to dequeue each message.
	dequeueTimeout = time.Second
	// nextCallTimeout is how long it may then take to make another call on the VI. Only
	// that call proves that the last message has reached the program's own code.
	nextCallTimeout = 100 * time.Millisecond
)

// lossOrder keeps a VI's ConnectionLost error behind its last messages.
type lossOrder struct {
	// justReceived says that the program's latest call on the VI dequeued a message.
	justReceived bool
	// reporter wakes the task that holds the error back, and is nil if there is none.
	reporter sched.Parker
}

// noteCall records a call of the program's on the VI, and whether it dequeued a message.
func (o *lossOrder) noteCall(received bool) {
	o.justReceived = received
	if o.reporter != nil {
		o.reporter.Unpark()
	}
}

// reportLoss reports that the VI's connection has ended. With no handler, only an
// end that the peer did not ask for is logged.
func (vi *VI) reportLoss(detail string, orderly bool) {
	n, err := vi.nic, &AsyncError{Code: ConnectionLost, VI: vi, Detail: detail}
	switch handler := n.handlers.onError; {
	case handler == nil && orderly:
	case handler == nil || vi.lossDelay() == 0:
		n.report(err)
	default:
		w := &waiter{parker: n.scheduler.NewParker()}
		vi.loss.reporter = w.parker
		n.scheduler.Go("via lost connection", func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			vi.awaitLastMessages(w)
			n.queueHandler(func() { handler(err) })
		})
	}
}

func (vi *VI) awaitLastMessages(w *waiter) {
	n := vi.nic
	since, left := n.scheduler.Now(), vi.recv.completed
	for vi.loss.reporter == w.parker {
		now := n.scheduler.Now()
		if vi.recv.completed < left {
			since = now
		}
		left = vi.recv.completed
		if deadline := since.Add(vi.lossDelay()); now < deadline {
			n.park(w, deadline, "the program to take its last messages")
		} else {
			vi.loss.reporter = nil
		}
	}
}

// lossDelay returns how long a ConnectionLost error may wait for the program's next step.
func (vi *VI) lossDelay() time.Duration {
	switch q := &vi.recv; {
	case q.completed > 0 && (*q.posted.At(0)).failure == 0:
		return dequeueTimeout
	case vi.loss.justReceived && vi.nic.engine.callersDrive: // simulated tasks are never preempted
		return nextCallTimeout
	}
	return 0
}

// stopWaiting lets the error through at once, when this end gives the connection up too.
func (o *lossOrder) stopWaiting() {
	o.noteCall(false)
	o.reporter = nil
}
