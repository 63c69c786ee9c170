package via

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

// endSize is how many bytes at each end of a write are placed ahead of its middle.
const endSize = 8

// placement implements Config.PlacementLag. A write's first and last bytes are stored at once, and its middle
// later. At most one write lacks its middle, and meanwhile the NIC sends nothing, since any frame could
// acknowledge that write.
type placement struct {
	lag time.Duration
	// due is when the middle is stored and the NIC may send again. Further writes do not put it off.
	due sched.Time

	vi           *VI // nil unless a write lacks its middle
	memory, data []byte
	receive      *Descriptor // that its immediate data completes, or nil
	message      wire.Message
}

// placesLate reports whether the model applies to a write.
func (vi *VI) placesLate(m *wire.Message) bool {
	if vi.nic.placement.lag <= 0 || m.Length <= 2*endSize {
		return false
	}
	from, _ := vi.conn.Remote()
	return from.Addr != vi.nic.Addr()
}

// placeEnds collects the pieces of a write, and with the last one places its ends.
func (vi *VI) placeEnds(m *wire.Message, offset int, piece, memory []byte, receive *Descriptor) {
	data := append(vi.traffic.staged[:offset], piece...)
	vi.traffic.staged = data
	if len(data) < len(memory) {
		return
	}
	tail := len(data) - endSize
	storeWords(memory[:endSize], data)
	copyTailLast(memory[tail:], data[tail:])

	p := &vi.nic.placement
	p.due = min(p.due, vi.nic.scheduler.Now().Add(p.lag))
	p.vi, p.memory, p.data, p.receive, p.message = vi, memory[endSize:tail], data[endSize:tail], receive, *m
}

// finish stores the missing middle, if there is one. Call it before anything that needs the write to be
// complete.
func (p *placement) finish() {
	if p.vi == nil {
		return
	}
	storeWords(p.memory, p.data)
	if p.receive != nil {
		p.vi.completeReceive(p.receive, &p.message)
	}
	*p = placement{lag: p.lag, due: p.due}
}

// silent reports whether the NIC must not send yet.
func (p *placement) silent() bool { return p.vi != nil }

func (p *placement) expire(now sched.Time) {
	if now >= p.due {
		p.finish()
		p.due = sched.Never
	}
}

// storeWords is copy that stores each aligned 64-bit word atomically, so that a
// program can look too early without a data race.
func storeWords(dst, src []byte) {
	for i := 0; i < len(dst); {
		if len(dst)-i >= 8 && aligned(dst[i:], 8) {
			atomic.StoreUint64(word[uint64](dst[i:]), binary.NativeEndian.Uint64(src[i:]))
			i += 8
		} else {
			dst[i] = src[i]
			i++
		}
	}
}
