package node

import (
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

// waitList is a condition variable that blocks through the node's scheduler.
type waitList struct{ parkers []sched.Parker }

// wait blocks until ready, and reports false if the timeout comes first. The caller holds mu.
func (w *waitList) wait(n *Node, mu *sync.Mutex, timeout time.Duration, reason string, ready func() bool) bool {
	deadline := sched.Never
	if timeout >= 0 {
		deadline = n.scheduler.Now().Add(timeout)
	}
	for !ready() {
		if n.scheduler.Now() >= deadline {
			return false
		}
		w.park(n.scheduler.NewParker(), mu, deadline, reason)
	}
	return true
}

func (w *waitList) park(parker sched.Parker, mu *sync.Mutex, deadline sched.Time, reason string) {
	w.parkers = append(w.parkers, parker)
	mu.Unlock()
	defer func() {
		mu.Lock()
		if i := slices.Index(w.parkers, parker); i >= 0 {
			w.parkers = slices.Delete(w.parkers, i, i+1)
		}
	}()
	parker.Park(deadline, reason)
}

func (w *waitList) wakeOne() {
	if len(w.parkers) > 0 {
		w.parkers[0].Unpark()
		w.parkers = w.parkers[1:]
	}
}

func (w *waitList) wakeAll() {
	for len(w.parkers) > 0 {
		w.wakeOne()
	}
}

// A Mutex is a lock that a task may hold while it blocks, which in the
// simulator a sync.Mutex is not.
type Mutex struct {
	node *Node

	mu     sync.Mutex
	locked bool
	free   waitList
}

// NewMutex returns an unlocked Mutex.
func (n *Node) NewMutex() *Mutex { return &Mutex{node: n} }

// Lock blocks until it has the lock.
func (m *Mutex) Lock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.free.wait(m.node, &m.mu, via.Forever, "a lock", func() bool { return !m.locked })
	m.locked = true
}

// Unlock releases the lock.
func (m *Mutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.locked = false
	m.free.wakeOne()
}

// A Queue passes values between the tasks of a node, in place of a channel.
type Queue[T any] struct {
	node *Node

	mu     sync.Mutex
	values queue.Queue[T]
	filled waitList
}

// NewQueue returns an empty Queue.
func NewQueue[T any](n *Node) *Queue[T] { return &Queue[T]{node: n} }

// Put adds a value, and never blocks.
func (q *Queue[T]) Put(value T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.values.Push(value)
	q.filled.wakeOne()
}

// Take removes the oldest value, or reports false if none comes within the
// timeout, which may be via.Forever.
func (q *Queue[T]) Take(timeout time.Duration) (T, bool) {
	if timeout == 0 {
		q.node.Yield() // a loop of polls must let time pass
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.filled.wait(q.node, &q.mu, timeout, "a value on a queue", func() bool { return q.values.Len() > 0 }) {
		var none T
		return none, false
	}
	return q.values.Pop(), true
}
