package transport

import (
	"slices"

	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via/wire"
)

// maxPartial is how many incomplete messages an unreliable connection keeps.
const maxPartial = 8

// partialMessage collects the fragments of an unreliable message, so that it
// is delivered whole or not at all.
type partialMessage struct {
	message wire.Message
	data    []byte
	missing int
	lastSeq wire.Seq
}

func (c *Conn) handleUnreliable(now sched.Time, seq wire.Seq, piece []byte) {
	r, pool := &c.in, &c.endpoint.buffers
	if !r.admit(seq) {
		c.endpoint.Stats.Duplicates++
		return
	}
	if len(piece) == int(r.fragment.Length) {
		c.handler.Deliver(now, &r.fragment.Message, 0, piece)
		return
	}
	i, ok := r.findPartial(pool)
	if !ok {
		return
	}
	p := &r.partial[i]
	p.missing -= copy(p.data[r.fragment.Offset:], piece)
	p.lastSeq = seq
	if p.missing == 0 {
		data := p.data
		r.partial = slices.Delete(r.partial, i, i+1)
		c.handler.Deliver(now, &r.fragment.Message, 0, data)
		pool.put(data)
	}
}

// admit reports whether seq is new. One too old to tell is not.
func (r *receiver) admit(seq wire.Seq) bool {
	if !seq.Before(r.next) {
		for s := seq - min(seq-r.next, Window); s != seq; s++ {
			r.arrived.unset(s)
		}
		r.next = seq + 1
	} else if r.next-seq > Window || r.arrived.has(seq) {
		return false
	}
	r.arrived.set(seq)
	return true
}

// findPartial returns the place of the message that r.fragment belongs to,
// which it starts if there is memory for it.
func (r *receiver) findPartial(pool *bufferPool) (int, bool) {
	for i := len(r.partial) - 1; i >= 0; i-- {
		// Message numbers wrap, but not before this has dropped their last holder.
		if r.next-r.partial[i].lastSeq > 2*Window {
			r.dropPartial(pool, i)
		} else if r.partial[i].message == r.fragment.Message {
			return i, true
		}
	}
	size := int(r.fragment.Length)
	for len(r.partial) == maxPartial || len(r.partial) > 0 && !pool.fits(size) {
		r.dropPartial(pool, 0)
	}
	data := pool.get(size)
	if data == nil {
		return 0, false
	}
	r.partial = append(r.partial, partialMessage{message: r.fragment.Message, data: data, missing: size})
	return len(r.partial) - 1, true
}

func (r *receiver) dropPartial(pool *bufferPool, i int) {
	pool.put(r.partial[i].data)
	r.partial = slices.Delete(r.partial, i, i+1)
}
