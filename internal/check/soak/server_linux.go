package main

import (
	"encoding/binary"
	"time"

	"github.com/vianet/vianet/via"
)

func (w *worker) acceptVIs() {
	for {
		request, err := w.nic.ConnectWait(service, via.Forever)
		w.must(err)
		go w.serveVI(request)
	}
}

func (w *worker) serveVI(request *via.Request) {
	stream := request.Remote.Discriminator
	if !isLasting(stream) {
		w.serving.Add(1)
		defer w.serving.Add(-1)
	}
	peer, err := w.names.Name(request.Remote.Host)
	w.must(err)
	e := w.newEnd(request.Attributes.Reliability, streamReport{Role: server, Stream: stream, Peer: peer, Began: time.Now()})
	for step := range inboxes {
		e.expectStep(step)
	}
	// If this fails and the client lives, the client says so.
	if request.Accept(e.vi) == nil {
		e.takeSteps()
		w.emit(event{Report: e.streamReport})
	}
	e.close(func(*via.Descriptor) {})
}

func (e *streamEnd) expectStep(step int) {
	e.must(e.vi.PostRecv(&via.Descriptor{Segments: e.over(inbox(step), slotSize)}))
}

// takeSteps returns when the connection has ended, and all that had arrived has been checked.
func (e *streamEnd) takeSteps() {
	_, err := binary.Encode(e.memory.Bytes()[receiptAt:], binary.LittleEndian, e.memory.Remote(0))
	e.must(err)
	for ; ; e.Steps++ {
		step := e.Steps
		if step%roundSteps == 0 {
			e.must(e.vi.PostSend(&via.Descriptor{Segments: e.over(receiptAt, receiptSize), HasImmediate: true, Immediate: uint32(step)}))
			_, _ = e.done(e.vi.SendWait(waitTimeout)) // if the connection has ended, the receives say so
		}
		d, err := e.done(e.vi.RecvWait(waitTimeout))
		if err != nil {
			return
		}
		e.check(step, "the message's number", d.Immediate == uint32(step))
		e.check(step, "the message's length", d.Length == len(payload(e.scratch, e.Stream, step)))
		e.checkPayload(step, "the message", inbox(step))
		e.checkPayload(step, "what was written", slot(step))
		e.expectStep(step)
	}
}
