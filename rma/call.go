package rma

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vianet/vianet/via"
)

// callKind is a request to another rank's server, for whatever RDMA cannot do. A rank has at most one call under
// way, so one posted receive for each rank is enough.
type callKind int

const (
	callNewWindow callKind = iota // the collective calls go to the root
	callFence
	callFree
	callClose

	callDescribe   // replies with the window's handle and size, and whether it is checked
	callLock       // in the LockMode op
	callUnlock     // of the lock that the caller holds
	callCheck      // tells the checker of the use op of a shape
	callAccumulate // applies op to a shape's elements from first on; the operands follow
)

type request struct {
	kind    callKind
	window  int
	op      int
	element int // an arch.Type
	first   int
	shape   shape
}

func (r *request) fields() [requestFields]*int {
	s := &r.shape
	return [...]*int{(*int)(&r.kind), &r.window, &r.op, &r.element, &r.first, &s.offset, &s.length, &s.stride, &s.blocks}
}

// describe names a collective call.
func (r *request) describe() string {
	if r.kind == callClose {
		return "Close"
	}
	return fmt.Sprintf("%s of window %d", [...]string{"NewWindow", "Fence", "Free"}[r.kind], r.window)
}

type status int

const (
	succeeded status = iota
	refused          // the reason follows
	rankLost         // values has the rank
	misused          // values has the Misuse and its offset
)

type reply struct {
	status status
	values [3]int
	reason string
}

func (r *reply) fields() [replyFields]*int {
	return [...]*int{(*int)(&r.status), &r.values[0], &r.values[1], &r.values[2]}
}

func refusal(format string, args ...any) reply {
	return reply{status: refused, reason: fmt.Sprintf(format, args...)}
}

const (
	fieldSize     = 8
	requestFields = 9
	replyFields   = 4
	maxOperands   = 16 << 10 // bytes
	maxRequest    = requestFields*fieldSize + maxOperands
	maxReply      = 512
)

// putFields and takeFields return what follows the fields.
func putFields(message []byte, fields []*int) []byte {
	for i, field := range fields {
		binary.BigEndian.PutUint64(message[i*fieldSize:], uint64(*field))
	}
	return message[len(fields)*fieldSize:]
}

func takeFields(message []byte, fields []*int) []byte {
	for i, field := range fields {
		*field = int(binary.BigEndian.Uint64(message[i*fieldSize:]))
	}
	return message[len(fields)*fieldSize:]
}

// mailbox is a descriptor with a buffer of its own.
type mailbox struct {
	via.Descriptor
	buffer []byte
}

func (m *mailbox) init(region *via.Region, offset, size int) {
	m.Segments, m.buffer = []via.Segment{region.Segment(offset, size)}, region.Bytes()[offset:][:size]
}

// send posts the buffer, less the unused bytes at its end.
func (m *mailbox) send(vi *via.VI, unused int) error {
	m.Segments[0].Length = len(m.buffer) - unused
	return vi.PostSend(&m.Descriptor)
}

// caller is the origin's end of a call.
type caller struct{ request, reply mailbox }

func (c *caller) init(nic *via.NIC) error {
	region, err := nic.Register(make([]byte, maxRequest+maxReply), via.MemAttributes{})
	if err == nil {
		c.request.init(region, 0, maxRequest)
		c.reply.init(region, maxRequest, maxReply)
	}
	return err
}

// exchange waits without a timeout, since a connection to a dead rank breaks.
func (c *caller) exchange(vi *via.VI, r *request, operands []byte) (answer reply, err error) {
	fields := r.fields()
	rest := putFields(c.request.buffer, fields[:])
	if err := cmp.Or(vi.PostRecv(&c.reply.Descriptor), c.request.send(vi, len(rest)-copy(rest, operands))); err != nil {
		return reply{}, err
	}
	_, err = vi.RecvWait(via.Forever)
	if _, sendErr := vi.SendWait(via.Forever); err != nil {
		return reply{}, cmp.Or(sendErr, err)
	}
	answered := answer.fields()
	answer.reason = string(takeFields(c.reply.buffer[:c.reply.Length], answered[:]))
	return answer, nil
}

var errLostByPeer = errors.New("another rank has lost its connection to it")

func (w *World) call(rank int, r request, operands []byte) ([3]int, error) {
	answer, err := w.caller.exchange(w.origins[rank], &r, operands)
	switch values := answer.values; {
	case err != nil:
		err = w.lost(rank, err)
	case answer.status == refused:
		err = fmt.Errorf("rma: %s", answer.reason)
	case answer.status == rankLost:
		err = w.lost(values[0], errLostByPeer)
	case answer.status == misused:
		err = &MisuseError{Misuse: Misuse(values[0]), Rank: rank, Offset: values[1]}
	}
	return answer.values, err
}
