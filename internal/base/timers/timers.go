// Package timers is a priority queue of deadlines that can be moved.
package timers

import "github.com/vianet/vianet/sched"

// A Timer is a place in at most one Heap. It must not be copied while it is set.
type Timer[T any] struct {
	Owner T
	slot  int // place in the heap plus 1, or 0
}

// A Heap orders timers by time, and then by rank. The zero value is empty.
type Heap[T any] struct{ entries []entry[T] }

type entry[T any] struct {
	at    sched.Time
	rank  uint64
	timer *Timer[T]
}

func (e *entry[T]) before(other *entry[T]) bool {
	return e.at < other.at || e.at == other.at && e.rank < other.rank
}

// At returns when t is set for, or Never.
func (h *Heap[T]) At(t *Timer[T]) sched.Time {
	if t.slot == 0 {
		return sched.Never
	}
	return h.entries[t.slot-1].at
}

// Set adds or moves t. Setting it for Never removes it.
func (h *Heap[T]) Set(t *Timer[T], at sched.Time, rank uint64) {
	switch {
	case at != sched.Never && t.slot == 0:
		h.entries = append(h.entries, entry[T]{})
		h.place(len(h.entries)-1, entry[T]{at, rank, t})
	case at != sched.Never:
		h.place(t.slot-1, entry[T]{at, rank, t})
	case t.slot != 0:
		hole, end := t.slot-1, len(h.entries)-1
		last := h.entries[end]
		h.entries[end], t.slot = entry[T]{}, 0
		h.entries = h.entries[:end]
		if hole < end {
			h.place(hole, last)
		}
	}
}

// Next returns the earliest time that a timer is set for, or Never.
func (h *Heap[T]) Next() sched.Time {
	if len(h.entries) == 0 {
		return sched.Never
	}
	return h.entries[0].at
}

// Pop removes the earliest timer, which must exist, and returns its owner.
func (h *Heap[T]) Pop() T {
	t := h.entries[0].timer
	h.Set(t, sched.Never, 0)
	return t.Owner
}

// place sifts the empty slot at index hole up or down to where e belongs, and stores e there.
func (h *Heap[T]) place(hole int, e entry[T]) {
	for hole > 0 && e.before(&h.entries[(hole-1)/2]) {
		hole = h.pull(hole, (hole-1)/2)
	}
	for child := 2*hole + 1; child < len(h.entries); child = 2*hole + 1 {
		if child+1 < len(h.entries) && h.entries[child+1].before(&h.entries[child]) {
			child++
		}
		if !h.entries[child].before(&e) {
			break
		}
		hole = h.pull(hole, child)
	}
	h.entries[hole], e.timer.slot = e, hole+1
}

func (h *Heap[T]) pull(hole, from int) int {
	h.entries[hole] = h.entries[from]
	h.entries[hole].timer.slot = hole + 1
	return from
}
