package via

import (
	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/sched"
)

// maxPendingErrors bounds the errors that a peer can pile up behind a slow handler.
const maxPendingErrors = 1 << 16

// handlers runs the program's callbacks in order, on a task of their own that
// holds no lock, so that they may block and call anything.
type handlers struct {
	onError func(*AsyncError)
	pending queue.Queue[func()]
	running bool
	// Waking a thread costs more than setting up a connection. So after an error the task sleeps for a Handover, and
	// then takes further errors as a batch. A Notify handler wakes it early.
	batching bool
	sleeper  *waiter
}

// OnError sets the handler of asynchronous errors. Nil restores the default,
// which logs them, except for a peer's orderly disconnect. Handlers of all kinds run
// one at a time, and may call any method.
//
// ConnectionLost comes after the program has dequeued the messages that the VI had
// received, or has left them there for a second.
func (n *NIC) OnError(handler func(*AsyncError)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return errClosed
	}
	n.handlers.onError = handler
	return nil
}

// report passes an error to the handler.
func (n *NIC) report(err *AsyncError) {
	// An unreliable connection survives its errors, so its peer can cause any number.
	repeatable := err.VI != nil && err.VI.attributes.Reliability == Unreliable && err.Code != ConnectionLost
	if repeatable && n.handlers.pending.Len() >= maxPendingErrors {
		return
	}
	handler := n.handlers.onError
	if handler == nil {
		handler = func(err *AsyncError) { n.log(err.Error()) }
	}
	n.handlers.batching = n.engine.callersDrive
	n.queueHandler(func() { handler(err) })
}

// callBack queues a Notify handler, and wakes the task that runs it.
func (n *NIC) callBack(call func()) {
	n.queueHandler(call)
	n.handlers.wake()
}

func (n *NIC) queueHandler(call func()) {
	if n.closing {
		return
	}
	h := &n.handlers
	h.pending.Push(call)
	if !h.running {
		h.running = true
		n.scheduler.Go("via handlers", n.runHandlers)
	}
}

func (n *NIC) runHandlers() {
	for call := n.nextHandler(); call != nil; call = n.nextHandler() {
		call()
	}
}

func (n *NIC) nextHandler() func() {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := &n.handlers
	if h.batching && h.pending.Len() == 0 && !n.closing {
		h.batching, h.sleeper = false, n.takeWaiter()
		n.park(h.sleeper, n.deadline(n.scheduler.Handover()), sched.Upkeep)
		n.engine.spare, h.sleeper = append(n.engine.spare, h.sleeper), nil
	}
	if h.running = h.pending.Len() > 0; !h.running {
		return nil
	}
	return h.pending.Pop()
}

func (h *handlers) wake() {
	if h.sleeper != nil {
		h.sleeper.parker.Unpark()
	}
}

func (h *handlers) cancel() {
	h.pending = queue.Queue[func()]{}
	h.wake()
}
