package via

import (
	"time"

	"github.com/vianet/vianet/internal/base/queue"
)

// A Completion says that a work queue has a completed descriptor.
type Completion struct {
	VI     *VI
	IsRecv bool
}

// Dequeue is RecvDone or SendDone, whichever the completion is about.
func (c Completion) Dequeue() (*Descriptor, error) {
	if c.IsRecv {
		return c.VI.RecvDone()
	}
	return c.VI.SendDone()
}

// A CQ is a completion queue: one place to wait for the work queues of many VIs.
//
// It takes memory as it fills, so it loses no entry by outgrowing its size. Only
// past the NIC's limit are entries lost, with a QueueOverrun error.
type CQ struct {
	// ID is the program's own, for telling CQs apart in errors.
	ID uint64

	nic       *NIC
	size      int
	users     int
	destroyed bool
	overrun   bool

	entries  queue.Queue[Completion]
	ready    event
	handlers queue.Queue[func(Completion)]
}

// NewCQ creates a completion queue that holds at least size entries.
func (n *NIC) NewCQ(size int) (*CQ, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.admit(n.cqs, n.attributes.Limits.CQs, "CQs"); err != nil {
		return nil, err
	}
	cq := &CQ{nic: n}
	if err := cq.resize(size); err != nil {
		return nil, err
	}
	n.cqs++
	return cq, nil
}

// Resize keeps the entries, and fails with ErrResource if they would not fit.
func (cq *CQ) Resize(size int) error {
	cq.nic.mu.Lock()
	defer cq.nic.mu.Unlock()
	if err := cq.nic.alive(cq.destroyed); err != nil {
		return err
	}
	return cq.resize(size)
}

func (cq *CQ) resize(size int) error {
	switch limit := cq.nic.attributes.Limits.CQEntries; {
	case size < 1:
		return ErrInvalidParameter.because("a CQ needs at least one entry")
	case size > limit:
		return ErrResource.because("a CQ holds at most %d entries", limit)
	case size < cq.entries.Len():
		return ErrResource.because("the CQ holds %d entries now", cq.entries.Len())
	}
	cq.size = size
	return nil
}

// Size returns the size that the CQ was last given.
func (cq *CQ) Size() int {
	cq.nic.mu.Lock()
	defer cq.nic.mu.Unlock()
	return cq.size
}

// Destroy cancels the CQ's handlers and wakes its waiters. It fails with
// ErrResource while a VI reports to the CQ.
func (cq *CQ) Destroy() error {
	n := cq.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.alive(cq.destroyed); err != nil {
		return err
	}
	if cq.users > 0 {
		return ErrResource.because("the CQ is in use")
	}
	cq.destroyed = true
	n.cqs--
	n.signalAll(&cq.ready)
	return nil
}

// Done takes the oldest entry, or returns ErrNotDone. The descriptor stays on its queue.
func (cq *CQ) Done() (Completion, error) { return cq.take(0, ErrNotDone) }

// Wait is Done that blocks until the timeout, and then returns ErrTimeout.
func (cq *CQ) Wait(timeout time.Duration) (Completion, error) { return cq.take(timeout, ErrTimeout) }

// Notify takes one entry when there is one, and calls handler with it.
func (cq *CQ) Notify(handler func(Completion)) error {
	cq.nic.mu.Lock()
	defer cq.nic.mu.Unlock()
	if err := cq.nic.alive(cq.destroyed); err != nil {
		return err
	}
	if handler == nil {
		return errNoHandler
	}
	cq.handlers.Push(handler)
	if cq.hasEntry() {
		cq.callHandler(cq.pop())
	}
	return nil
}

func (cq *CQ) take(timeout time.Duration, timeoutErr error) (Completion, error) {
	n := cq.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.awaitFor(&cq.ready, timeout, "a completion", func() bool { return cq.hasEntry() || cq.destroyed || n.closed }) {
		return Completion{}, timeoutErr
	}
	if err := n.alive(cq.destroyed); err != nil {
		return Completion{}, err
	}
	return cq.pop(), nil
}

// hasEntry first drops the entries of VIs that have been destroyed.
func (cq *CQ) hasEntry() bool {
	for cq.entries.Len() > 0 && cq.entries.At(0).VI.destroyed {
		cq.pop()
	}
	return cq.entries.Len() > 0
}

func (cq *CQ) pop() Completion {
	cq.overrun = false
	return cq.entries.Pop()
}

func (cq *CQ) add(c Completion) {
	switch n := cq.nic; {
	case cq.handlers.Len() > 0:
		cq.callHandler(c)
	case !cq.hasEntry() || cq.entries.Len() < n.attributes.Limits.CQEntries:
		cq.entries.Push(c)
		n.signal(&cq.ready)
	case !cq.overrun:
		cq.overrun = true
		n.report(&AsyncError{Code: QueueOverrun, CQ: cq})
	}
}

func (cq *CQ) callHandler(c Completion) {
	handler := cq.handlers.Pop()
	cq.nic.callBack(func() { handler(c) })
}

func (cq *CQ) use(change int) {
	if cq != nil {
		cq.users += change
	}
}
