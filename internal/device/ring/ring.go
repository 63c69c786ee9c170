// Package ring passes frames between two processes through shared memory.
//
// Neither side trusts the other. Each keeps its position in private memory, checks
// every number that it reads, and copies a frame out before anyone looks at it.
// Whatever is written over a ring, the worst that comes of it is wrong frames,
// or none.
package ring

import (
	"sync/atomic"
	"unsafe"

	"github.com/vianet/vianet/nic"
)

const (
	cacheLine = 64
	// restartFrames is how often a writer looks for a chance to go back to the
	// start. A ring that is usually empty then stays in the cache, and the rest
	// of its pages are never touched.
	restartFrames = 32
)

// Layout is the shape of the two rings between a program and the fabric.
type Layout struct {
	MTU int
	// Send and Receive are how many frames each ring holds, as the program names them.
	Send, Receive int
}

func (l Layout) bytes() int { return l.ringBytes(l.Send) + l.ringBytes(l.Receive) }

// ringBytes has room for one more frame, since the end is skipped if a frame does not fit there.
func (l Layout) ringBytes(frames int) int {
	return l.dataOffset(frames) + (frames+1)*wholeLines(nic.HeaderSize+l.MTU)
}

func (l Layout) dataOffset(frames int) int {
	return wholeLines(int(unsafe.Sizeof(header{})) + frames*int(unsafe.Sizeof(uint64(0))))
}

func wholeLines(bytes int) int { return (bytes + cacheLine - 1) &^ (cacheLine - 1) }

// rings lays the rings over memory, which is all zeros at first.
func (l Layout) rings(memory []byte) (send, receive ring) {
	return l.ring(memory, l.Send), l.ring(memory[l.ringBytes(l.Send):], l.Receive)
}

func (l Layout) ring(memory []byte, frames int) ring {
	return ring{
		shared:  (*header)(unsafe.Pointer(&memory[0])),
		entries: unsafe.Slice((*uint64)(unsafe.Pointer(&memory[unsafe.Sizeof(header{})])), frames),
		data:    memory[l.dataOffset(frames):l.ringBytes(frames)],
		longest: nic.HeaderSize + l.MTU,
	}
}

// word has a cache line to itself.
type word struct {
	atomic.Uint64
	_ [cacheLine - 8]byte
}

// clear resets a flag, and reports whether it was set.
func (w *word) clear() bool { return w.Load() != 0 && w.Swap(0) != 0 }

type header struct {
	// These count frames from the start.
	written, read word
	// A side sets its flag before it sleeps. The other side clears the flag and wakes it.
	wantsFrames, wantsRoom word
}

// ring is one side's view of one direction.
type ring struct {
	shared *header
	// An entry is a frame's offset in its upper half, and its length in the lower.
	entries []uint64
	// Frames follow each other in data, each from a new cache line, so that the
	// processor fetches ahead.
	data    []byte
	longest int

	// count is how many frames this side has handled, and published how many the
	// other side knows of. entry is the place of the next.
	count, published uint64
	entry            int
}

func (r *ring) size() uint64 { return uint64(len(r.entries)) }

func (r *ring) advance() {
	r.count++
	r.entry++
	if r.entry == len(r.entries) {
		r.entry = 0
	}
}

// publishCount publishes the count, and reports whether it had changed.
func (r *ring) publishCount(counter *word) bool {
	if r.published == r.count {
		return false
	}
	r.published = r.count
	counter.Store(r.count)
	return true
}

// used returns how many frames the ring holds, by what both sides have published.
func (r *ring) used() uint64 {
	read := r.shared.read.Load() // first, so that it cannot pass the other
	return r.shared.written.Load() - read
}

// halfEmpty reports whether it is worth waking a writer that found the ring full.
func (r *ring) halfEmpty() bool { return r.used() <= r.size()/2 }

type writer struct {
	ring
	offset int
	read   uint64 // the reader's count, when last looked at
}

// put copies a frame in, unless it is too long or the ring is full.
func (w *writer) put(frame []byte) bool {
	if w.count-w.read >= w.size() || w.count%restartFrames == 0 {
		w.read = w.shared.read.Load()
		if w.read == w.count {
			w.offset = 0
		}
	}
	if w.count-w.read >= w.size() || len(frame) > w.longest {
		return false
	}
	if w.offset+len(frame) > len(w.data) {
		w.offset = 0
	}
	copy(w.data[w.offset:], frame)
	// An atomic store would wait for the copy to reach memory. The store in publish orders them all.
	w.entries[w.entry] = uint64(w.offset)<<32 | uint64(len(frame))
	w.offset += wholeLines(len(frame))
	w.advance()
	return true
}

// publish shows the reader what has been put, and reports whether it must be woken.
func (w *writer) publish() bool {
	return w.publishCount(&w.shared.written) && w.shared.wantsFrames.clear()
}

type reader struct{ ring }

// pending returns how many frames wait. An impossible count is taken as 0.
func (r *reader) pending() int {
	if waiting := r.shared.written.Load() - r.count; waiting <= r.size() {
		return int(waiting)
	}
	return 0
}

// take copies out the next frame, unless its entry is garbage.
func (r *reader) take(buffer []byte) (frame []byte, ok bool) {
	entry := atomic.LoadUint64(&r.entries[r.entry])
	r.advance()
	offset, length := entry>>32, entry&(1<<32-1)
	if offset+length > uint64(len(r.data)) || length > uint64(r.longest) {
		return buffer[:0], false
	}
	return append(buffer[:0], r.data[offset:][:length]...), true
}

// release gives back the room of what has been taken, and reports whether the
// writer must be woken.
func (r *reader) release() bool {
	return r.publishCount(&r.shared.read) && r.shared.wantsRoom.Load() != 0 && r.halfEmpty() && r.shared.wantsRoom.clear()
}
