package msg

// list is a doubly linked list whose elements lie within their owners, so that
// it allocates nothing.
type list[T any] struct {
	first, last *element[T]
	length      int
}

type element[T any] struct {
	owner      *T
	prev, next *element[T]
}

func (l *list[T]) push(e *element[T], owner *T) {
	*e = element[T]{owner: owner, prev: l.last}
	if l.last == nil {
		l.first = e
	} else {
		l.last.next = e
	}
	l.last = e
	l.length++
}

func (l *list[T]) remove(e *element[T]) {
	if e.prev == nil {
		l.first = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		l.last = e.prev
	} else {
		e.next.prev = e.prev
	}
	l.length--
}

// pop takes the last of a stack of spares, which must have one.
func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	*stack = (*stack)[:last]
	return top
}
