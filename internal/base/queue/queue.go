// Package queue is a first-in first-out queue that allocates only to grow.
package queue

// Queue is a ring that doubles when full. The zero value is empty.
type Queue[T any] struct {
	items      []T
	head, size int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.size }

// At returns the i-th item from the front. The pointer holds until the next Push.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) { *q.Add() = item }

// Add adds a zero item at the back, and returns it as At does.
func (q *Queue[T]) Add() *T {
	if q.size == len(q.items) {
		q.grow()
	}
	q.size++
	return q.At(q.size - 1)
}

// Pop removes the item at the front, which must exist.
func (q *Queue[T]) Pop() T {
	var zero T
	front := q.At(0)
	item := *front
	*front = zero
	q.head = (q.head + 1) & (len(q.items) - 1)
	q.size--
	return item
}

func (q *Queue[T]) grow() {
	items := make([]T, max(4, 2*len(q.items)))
	copied := copy(items, q.items[q.head:])
	copy(items[copied:], q.items[:q.head])
	q.items, q.head = items, 0
}
