package rma

import (
	"fmt"

	"github.com/vianet/vianet/internal/base/queue"
)

// LockMode says whom a lock keeps out.
type LockMode uint8

// The modes.
const (
	Shared    LockMode = iota + 1 // only a rank that asks for an exclusive lock
	Exclusive                     // every other rank that asks for a lock
)

// Lock waits for the lock on one rank's part of the window, which may be the
// caller's own. Locks are granted in the order of asking. If a rank dies with an
// exclusive lock, every later Lock fails, since its update may be half done.
func (w *Window) Lock(rank int, mode LockMode) error {
	if mode != Shared && mode != Exclusive {
		return fmt.Errorf("rma: a lock is Shared or Exclusive, not %d", mode)
	}
	return w.setLock(rank, mode)
}

// Unlock releases a lock.
func (w *Window) Unlock(rank int) error { return w.setLock(rank, 0) }

func (w *Window) setLock(rank int, mode LockMode) error {
	if err := w.enter(rank); err != nil {
		return err
	}
	defer w.world.leave()
	t := &w.targets[rank]
	switch {
	case mode != 0 && t.locked:
		return fmt.Errorf("rma: this rank has the lock on rank %d already", rank)
	case mode == 0 && !t.locked:
		return fmt.Errorf("rma: this rank has no lock on rank %d", rank)
	case mode == 0:
		t.locked = false
		w.world.locks--
		_, err := w.world.call(rank, request{kind: callUnlock, window: w.id}, nil)
		return err
	}
	_, err := w.world.call(rank, request{kind: callLock, window: w.id, op: int(mode)}, nil)
	if t.locked = err == nil; t.locked {
		w.world.locks++
	}
	return err
}

// lock is the state of a lock at its target. Only the server touches it.
type lock struct {
	holds   []bool // by rank
	holders int
	mode    LockMode
	waiting queue.Queue[lockRequest]
	// poisoned is the answer to every request, once a rank has died holding the lock exclusively.
	poisoned *reply
}

type lockRequest struct {
	rank int
	mode LockMode
}

func (l *lock) release(rank int) {
	if l.holds[rank] {
		l.holds[rank] = false
		l.holders--
	}
}

func (l *lock) abandon(rank int) {
	if l.holds[rank] && l.mode == Exclusive {
		l.poisoned = new(lostReply(rank))
	}
	l.release(rank)
}

// grant answers the requests at the head of the queue that need wait no longer.
func (srv *server) grant(l *lock) {
	for ; l.waiting.Len() > 0; l.waiting.Pop() {
		switch next := *l.waiting.At(0); {
		case srv.clients[next.rank].gone:
		case l.poisoned != nil:
			srv.answer(next.rank, *l.poisoned)
		case l.holders > 0 && (l.mode == Exclusive || next.mode == Exclusive):
			return
		default:
			l.holds[next.rank], l.mode = true, next.mode
			l.holders++
			srv.answer(next.rank, reply{})
		}
	}
}
