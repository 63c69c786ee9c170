package transport

import (
	"container/heap"
	"time"

	"github.com/vianet/vianet/sched"
)

// maxBackOff keeps enough tries within the peer timeout to get through heavy loss.
const maxBackOff = 100 * time.Millisecond

// backOff doubles d the given number of times, up to maxBackOff.
func backOff(d time.Duration, times int) time.Duration {
	if d >= maxBackOff {
		return d
	}
	return min(d<<min(times, 20), maxBackOff)
}

// deadline returns the earliest of the connection's timers.
func (c *Conn) deadline() sched.Time {
	switch {
	case c.state == closed:
		return sched.Never
	case c.state == open:
		return min(c.in.ackAt, c.out.lossAt, c.out.resendAt, c.probeDeadline())
	case c.exchange.due:
		return c.exchange.deadline
	default:
		return min(c.exchange.deadline, c.exchange.retryAt)
	}
}

// expire runs the timers that are due, and leaves none of them due.
func (c *Conn) expire(now sched.Time) {
	if c.state != open {
		c.expireExchange(now)
		return
	}
	if now >= c.in.ackAt {
		c.in.expireAck()
		c.wake()
	}
	if now >= c.out.resendAt {
		c.out.resendAt = sched.Never
		c.wake()
	}
	if now >= c.out.lossAt {
		c.detectLosses(now)
		c.wake()
	}
	if c.state == open && now >= c.probeDeadline() {
		c.expireProbe(now)
	}
}

// timerHeap orders connections by their earliest timer. An entry moves only
// when its timer gets earlier: most frames push a timer back, and one early
// visit costs less than a move for each of them.
type timerHeap []*Conn

func (h *timerHeap) schedule(c *Conn) {
	at := c.deadline()
	switch {
	case c.timerSlot == 0 && at != sched.Never:
		c.timerAt = at
		heap.Push(h, c)
	case c.timerSlot != 0 && at < c.timerAt:
		c.timerAt = at
		heap.Fix(h, c.timerSlot-1)
	}
}

func (h *timerHeap) remove(c *Conn) {
	if c.timerSlot != 0 {
		heap.Remove(h, c.timerSlot-1)
	}
}

func (h *timerHeap) next() sched.Time {
	if len(*h) == 0 {
		return sched.Never
	}
	return (*h)[0].timerAt
}

// pop removes a connection that may have a timer due, or returns nil.
func (h *timerHeap) pop(now sched.Time) *Conn {
	if now < h.next() {
		return nil
	}
	return heap.Pop(h).(*Conn)
}

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].timerAt < (*h)[j].timerAt }

func (h *timerHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].timerSlot, s[j].timerSlot = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	c := x.(*Conn)
	*h = append(*h, c)
	c.timerSlot = len(*h)
}

func (h *timerHeap) Pop() any {
	s := *h
	c := s[len(s)-1]
	s[len(s)-1], c.timerSlot = nil, 0
	*h = s[:len(s)-1]
	return c
}
