package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/via"
)

// A VI stream is numbered steps. In each, the client writes a payload to a slot
// of the server's, adds 1 to its counter, sends the payload and reads the slot
// back. After a round of steps it waits for the server's receipt.
const (
	service    = "soak"
	roundSteps = 4
	slotSize   = 12 << 10
	// An end's memory has a word for atomics, a receipt, and two rows of slots.
	receiptAt   = 8
	receiptSize = 12
	slotsAt     = 32
	// The second row has a slot to spare, so that a server always has a receive for a disconnection to flush.
	inboxes    = roundSteps + 1
	memorySize = slotsAt + (roundSteps+inboxes)*slotSize
)

func slot(step int) int  { return slotsAt + step%roundSteps*slotSize }
func inbox(step int) int { return slotsAt + (roundSteps+step%inboxes)*slotSize }

// payload fills buffer with what only this step of this stream has, and returns that part of it.
func payload(buffer []byte, stream string, step int) []byte {
	random := rand.New(rand.NewPCG(mix.String(0, stream), uint64(step)))
	buffer = buffer[:8*(1+random.IntN(slotSize/8>>random.IntN(8)))]
	for i := 0; i < len(buffer); i += 8 {
		binary.LittleEndian.PutUint64(buffer[i:], random.Uint64())
	}
	return buffer
}

// A streamEnd is either end of a VI stream.
type streamEnd struct {
	*worker
	streamReport
	vi      *via.VI
	memory  *via.Region
	scratch []byte
}

func (w *worker) newEnd(level via.Reliability, a streamReport) *streamEnd {
	vi, err := w.nic.NewVI(via.VIAttributes{Reliability: level, RDMAWrite: true, RDMARead: true}, nil, nil)
	w.must(err)
	memory, err := w.nic.Register(make([]byte, memorySize), via.MemAttributes{RDMAWrite: true, RDMARead: true})
	w.must(err)
	return &streamEnd{worker: w, streamReport: a, vi: vi, memory: memory, scratch: make([]byte, slotSize)}
}

func (e *streamEnd) over(offset, length int) []via.Segment {
	return []via.Segment{e.memory.Segment(offset, length)}
}

func (e *streamEnd) check(step int, what string, right bool) {
	if !right {
		e.must(fmt.Errorf("stream %s with %s, step %d: %s is wrong", e.Stream, e.Peer, step, what))
	}
}

func (e *streamEnd) checkPayload(step int, what string, offset int) {
	want := payload(e.scratch, e.Stream, step)
	e.check(step, what, bytes.Equal(e.memory.Bytes()[offset:][:len(want)], want))
}

// done checks the result of a wait. A descriptor may fail only because the connection ended.
func (e *streamEnd) done(d *via.Descriptor, err error) (*via.Descriptor, error) {
	if err != nil && !errors.Is(err, via.ErrFlushed) && !errors.Is(err, via.ErrTransport) && !errors.Is(err, via.ErrPartial) {
		e.must(fmt.Errorf("stream %s with %s, after %d steps: %w", e.Stream, e.Peer, e.Steps, err))
	}
	return d, err
}

// close frees everything, and passes each send that had succeeded to checkCompletion.
func (e *streamEnd) close(checkCompletion func(*via.Descriptor)) {
	e.must(e.vi.Disconnect())
	for d, err := e.vi.SendDone(); d != nil; d, err = e.vi.SendDone() {
		if err == nil {
			checkCompletion(d)
		}
	}
	for d, _ := e.vi.RecvDone(); d != nil; {
		d, _ = e.vi.RecvDone()
	}
	e.must(errors.Join(e.vi.Destroy(), e.memory.Deregister()))
}
