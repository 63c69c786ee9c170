package feed

import (
	"time"

	"github.com/vianet/vianet/sched"
)

const (
	// StallTimeout is how long a viewer that slows a cluster may make no progress.
	StallTimeout = 2 * time.Second
	// MaxSpill bounds the records that wait for room in one ring. They come from
	// senders that cannot be slowed, and from frames that were already on their way.
	MaxSpill = 512 << 20
)

// backpressure is the state of a RingWriter for watch.Options.Backpressure.
type backpressure struct {
	// lossless is cleared, and abandoned set, when the writer gives up on its reader.
	lossless, abandoned bool
	// spill has the records that found the ring full, oldest first.
	spill                   []spillChunk
	spillBytes, spillFrames int
	// stalled is how long the reader has stayed at lastRead, as of checked.
	stalled  time.Duration
	lastRead uint64
	checked  sched.Time
}

// A spillChunk holds whole records. One growing slice would stop the forwarding
// loop each time that it was copied.
type spillChunk struct {
	records []byte
	frames  int
}

// NewLosslessWriter returns a RingWriter that skips nothing until it abandons its
// reader, and everything after that. Its owner slows the senders while it is Behind.
func NewLosslessWriter(memory []byte) *RingWriter {
	w := NewRingWriter(memory, Sampler{})
	w.lossless = true
	return w
}

func (w *RingWriter) spillRecord(head, data []byte) {
	size := len(head) + len(data)
	if n := len(w.spill); n == 0 || len(w.spill[n-1].records)+size > Chunk {
		w.spill = append(w.spill, spillChunk{records: make([]byte, 0, Chunk)})
	}
	last := &w.spill[len(w.spill)-1]
	last.records = append(append(last.records, head...), data...)
	last.frames++
	w.spillFrames++
	w.spillBytes += size
	if w.spillBytes > MaxSpill {
		w.lossless, w.abandoned = false, true
	}
}

// unspill moves as many spilled records into the ring as fit.
func (w *RingWriter) unspill() {
	for len(w.spill) > 0 && len(w.spill[0].records) <= w.room {
		first := w.spill[0]
		w.write(first.records)
		w.spillBytes, w.spillFrames = w.spillBytes-len(first.records), w.spillFrames-first.frames
		w.spill[0], w.spill = spillChunk{}, w.spill[1:]
	}
}

// Behind reports whether the senders should slow down, because the ring
// is half full. It abandons a reader that has kept them waiting for StallTimeout.
func (w *RingWriter) Behind() bool {
	if !w.lossless || w.room > len(w.bytes)/2 && len(w.spill) == 0 {
		return false
	}
	if w.stuck(sched.Real().Now()) {
		w.lossless, w.abandoned = false, true
	}
	return w.lossless
}

// FarBehind reports whether the senders should stop altogether.
func (w *RingWriter) FarBehind() bool { return w.spillBytes > MaxSpill/4 }

// Drain is the last Flush. It waits until every record is in the ring, unless the reader stalls.
func (w *RingWriter) Drain() {
	w.stalled = 0
	for w.Flush(); len(w.spill) > 0 && !w.stuck(sched.Real().Now()); w.Flush() {
		time.Sleep(time.Millisecond)
	}
}

// stuck reports whether the reader has taken nothing for StallTimeout. A long gap
// between two calls counts as a short one, since the reader was probably suspended
// along with this process.
func (w *RingWriter) stuck(now sched.Time) bool {
	w.stalled += min(now.Sub(w.checked), StallTimeout/20)
	w.checked = now
	if read := w.shared.read.Load(); read != w.lastRead {
		w.lastRead, w.stalled = read, 0
	}
	return w.stalled >= StallTimeout
}
