package via

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/vianet/vianet/internal/vi/transport"
	"github.com/vianet/vianet/internal/vi/wire"
)

// deliver takes a piece of an incoming message. An unreliable message comes in one piece.
func (vi *VI) deliver(m *wire.Message, offset int, piece []byte) {
	vi.nic.placement.finish()
	vi.traffic.arriving = nil
	switch {
	case m.Op == wire.OpSend:
		vi.receiveSend(m, offset, piece)
	case m.Op == wire.OpWrite:
		vi.receiveWrite(m, offset, piece)
	case vi.attributes.Reliability == Unreliable:
		vi.violated()
	case m.Op == wire.OpResponse:
		vi.receiveResponse(m, offset, piece)
	case m.Length != 0:
		vi.violated()
	case m.Op == wire.OpRead:
		vi.receiveRead(m)
	default:
		vi.receiveAtomic(m)
	}
	if vi.state == Connected && offset+len(piece) < int(m.Length) {
		vi.traffic.arriving = m
	}
}

func (vi *VI) violated() { (*connection)(vi).Ended(0, transport.Violation, 0) }

// refuse turns a message down, which only an unreliable connection survives.
func (vi *VI) refuse(reason wire.Reason) {
	if vi.attributes.Reliability != Unreliable {
		vi.breakConnection(reason, ErrFlushed)
	}
}

// nextReceive returns the descriptor for an incoming message, or else refuses the message.
func (vi *VI) nextReceive() *Descriptor {
	d := vi.recv.pending(0)
	if d == nil {
		vi.nic.report(&AsyncError{Code: RecvQueueEmpty, VI: vi})
		vi.refuse(wire.BadReceive)
	}
	return d
}

func (vi *VI) failReceive(d *Descriptor, failure DescriptorError, reason wire.Reason) {
	d.finish(failure)
	vi.recv.settle()
	vi.refuse(reason)
}

func (vi *VI) completeReceive(d *Descriptor, m *wire.Message) {
	d.Length, d.RemoteWrite = int(m.Length), m.Op == wire.OpWrite
	d.HasImmediate, d.Immediate = m.HasImmediate, m.Immediate
	d.finish(0)
	vi.recv.settle()
}

// checkReceive returns why d cannot take length bytes, if it cannot.
func (d *Descriptor) checkReceive(length int) DescriptorError {
	switch capacity, failure := d.capacity(); {
	case failure != 0 || d.Op != OpSend:
		return ErrFormat
	case length > capacity:
		return ErrLength
	case !d.accessible(length):
		return ErrProtection
	}
	return 0
}

func (vi *VI) receiveSend(m *wire.Message, offset int, piece []byte) {
	d := vi.nextReceive()
	if d == nil {
		return
	}
	var failure DescriptorError
	if offset == 0 {
		failure = d.checkReceive(int(m.Length))
	}
	if failure == 0 && !d.scatter(piece, offset) {
		failure = ErrProtection
	}
	if failure != 0 {
		vi.failReceive(d, failure, wire.BadReceive)
	} else if offset+len(piece) == int(m.Length) {
		vi.completeReceive(d, m)
	}
}

// target returns the memory that an incoming RDMA names, if both the VI and the
// region allow it. It is asked again for each piece, since either may change.
func (vi *VI) target(m *wire.Message, length int, write, read bool) ([]byte, bool) {
	region := vi.nic.regions[MemHandle(m.Handle)]
	if region == nil {
		return nil, false
	}
	// An address below the base wraps to one past the end.
	memory, ok := region.access(vi, m.Address-region.base, uint64(length))
	ok = ok && (!write || vi.attributes.RDMAWrite && region.attributes.RDMAWrite)
	ok = ok && (!read || vi.attributes.RDMARead && region.attributes.RDMARead)
	return memory, ok
}

func (vi *VI) refuseRDMA(code AsyncCode) {
	vi.nic.report(&AsyncError{Code: code, VI: vi})
	vi.refuse(wire.RDMARefused)
}

func (vi *VI) receiveWrite(m *wire.Message, offset int, piece []byte) {
	var d *Descriptor
	if m.HasImmediate {
		if d = vi.nextReceive(); d == nil {
			return
		}
		if failure := d.checkReceive(0); failure != 0 {
			vi.failReceive(d, failure, wire.BadReceive)
			return
		}
	}
	memory, ok := vi.target(m, int(m.Length), true, false)
	switch {
	case !ok && d != nil:
		vi.failReceive(d, ErrRDMAProtection, wire.RDMARefused)
	case !ok:
		vi.refuseRDMA(WriteRefused)
	case vi.placesLate(m):
		vi.placeEnds(m, offset, piece, memory, d)
	case offset+len(piece) < len(memory):
		copy(memory[offset:], piece)
	default:
		copyTailLast(memory[offset:], piece)
		if d != nil {
			vi.completeReceive(d, m)
		}
	}
}

// copyTailLast is copy for a program that spins on the end of the data. Plain
// copy stores in whatever order is fastest.
func copyTailLast(dst, src []byte) {
	size := len(dst)
	switch {
	case size >= 8 && aligned(dst[size-8:], 8):
		copy(dst[:size-8], src)
		atomic.StoreUint64(word[uint64](dst[size-8:]), binary.NativeEndian.Uint64(src[size-8:]))
	case size >= 4 && aligned(dst[size-4:], 4):
		copy(dst[:size-4], src)
		atomic.StoreUint32(word[uint32](dst[size-4:]), binary.NativeEndian.Uint32(src[size-4:]))
	case size > 0:
		copy(dst[:size-1], src)
		// A release and then an acquire keep every processor from swapping the stores.
		storeBarrier.Store(0)
		storeBarrier.Load()
		dst[size-1] = src[size-1]
	}
}

var storeBarrier atomic.Uint32

func aligned(memory []byte, size uintptr) bool { return uintptr(unsafe.Pointer(&memory[0]))%size == 0 }

// word views the start of memory, which must be aligned, as one number.
func word[T uint32 | uint64](memory []byte) *T { return (*T)(unsafe.Pointer(&memory[0])) }

func (vi *VI) receiveRead(m *wire.Message) {
	size, _ := responseSize(m)
	if size > vi.attributes.MaxTransferSize {
		vi.violated()
	} else if memory, ok := vi.target(m, size, false, true); ok {
		vi.respond(memory)
	} else {
		vi.refuseRDMA(ReadRefused)
	}
}

// abortIncoming reports the message, if any, that the end of the connection cuts off.
func (vi *VI) abortIncoming() {
	vi.nic.placement.finish()
	switch m := vi.traffic.arriving; {
	case m == nil:
	case m.Op == wire.OpResponse:
		(*vi.traffic.outstanding.At(0)).finish(ErrPartial)
	case m.Op == wire.OpSend || m.HasImmediate:
		vi.recv.pending(0).finish(ErrPartial)
	default:
		vi.nic.report(&AsyncError{Code: WriteAborted, VI: vi})
	}
}
