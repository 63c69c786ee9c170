package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/vianet/vianet/via"
)

const (
	// endless is the number of rounds of a stream that lasts the whole run. Its name starts with lastingMark.
	endless     = math.MaxInt
	lastingMark = "lasting-"
)

func isLasting(stream string) bool { return strings.HasPrefix(stream, lastingMark) }

// streamVI is the client of one stream, of at most so many rounds.
func (w *worker) streamVI(ctx context.Context, peer string, rounds int) {
	a := streamReport{Role: client, Stream: rand.Text(), Peer: peer, Began: time.Now()}
	if rounds == endless {
		a.Stream = lastingMark + a.Stream
	}
	addrs, err := w.names.Lookup(peer)
	w.must(err)
	e := w.newEnd(oneOf(via.ReliableDelivery, via.ReliableReception), a)
	e.expectReceipt()
	if _, err = e.vi.Connect(a.Stream, via.Address{Host: addrs[0], Discriminator: service}, waitTimeout); err == nil {
		err = e.runRounds(ctx, rounds)
	}
	e.close(e.checkCompletion)
	if errors.Is(err, via.ErrNoMatch) { // the peer is starting, or busy with others
		pause(w.pace)
		return
	}
	w.emit(event{Report: e.ended(err)})
}

// runRounds returns either with the last round in flight or before its receipt, so that the disconnection
// is tested in both states.
func (e *streamEnd) runRounds(ctx context.Context, rounds int) error {
	for last := false; !last; rounds-- {
		window, err := e.awaitReceipt()
		if err != nil {
			return err
		}
		pause(e.pace)
		for range roundSteps {
			e.postStep(window)
		}
		last = rounds == 1 || ctx.Err() != nil
		if last && oneOf(false, true) {
			break
		}
		for range 4 * roundSteps {
			d, err := e.done(e.vi.SendWait(waitTimeout))
			if err != nil {
				return err
			}
			e.checkCompletion(d)
		}
	}
	return nil
}

func (e *streamEnd) expectReceipt() {
	e.must(e.vi.PostRecv(&via.Descriptor{Segments: e.over(receiptAt, receiptSize)}))
}

// awaitReceipt returns where the server's memory is.
func (e *streamEnd) awaitReceipt() (window via.RemoteAddress, err error) {
	d, err := e.done(e.vi.RecvWait(waitTimeout))
	if err != nil {
		return window, err
	}
	e.check(e.Posted, "the receipt's number", d.Immediate == uint32(e.Posted))
	_, err = binary.Decode(e.memory.Bytes()[receiptAt:], binary.LittleEndian, &window)
	e.expectReceipt()
	return window, err
}

func (e *streamEnd) postStep(window via.RemoteAddress) {
	step := e.Posted
	size := len(payload(e.memory.Bytes()[slot(step):], e.Stream, step))
	theirs := via.RemoteAddress{Handle: window.Handle, Offset: window.Offset + uint64(slot(step))}
	e.Posted++
	for _, d := range []*via.Descriptor{
		{Op: via.OpWrite, Segments: e.over(slot(step), size), Remote: theirs},
		{Op: via.OpAtomic, Atomic: via.NewAtomic(via.AtomicAdd, uint64(1)).Fetching(), Remote: window},
		{Op: via.OpSend, Segments: e.over(slot(step), size), HasImmediate: true, Immediate: uint32(step)},
		{Op: via.OpRead, Segments: e.over(inbox(step), size), Remote: theirs},
	} {
		d.ID = uint64(step)
		e.must(e.vi.PostSend(d))
	}
}

// checkCompletion checks a descriptor that has succeeded.
func (e *streamEnd) checkCompletion(d *via.Descriptor) {
	switch step := int(d.ID); d.Op {
	case via.OpAtomic:
		old, _ := via.Fetched[uint64](d)
		e.check(step, "the counter", old == d.ID)
	case via.OpSend:
		e.check(step, "the order of completions", step == e.Steps)
		e.Steps++
	case via.OpRead:
		e.checkPayload(step, "what was read", inbox(step))
	case via.OpWrite: // the server checks it, and so does the read that follows
	}
}
