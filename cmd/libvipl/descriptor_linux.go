package main

// #include "shell.h"
import "C"

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/vianet/vianet/via"
)

const (
	controlSize = C.sizeof_VIP_CONTROL_SEGMENT
	segmentSize = C.sizeof_VIP_DATA_SEGMENT
)

// spare holds the Go descriptors that stand for no C descriptor just now. While
// one does, its ID is the other's address.
var spare = sync.Pool{New: func() any { return new(via.Descriptor) }}

// translate returns the Go descriptor for a C one, and clears that one's status.
// If it is not where a descriptor may be, it is left alone, and via refuses the result.
func (n *openNIC) translate(address C.word, region C.VIP_MEM_HANDLE, isRecv bool) *via.Descriptor {
	d := spare.Get().(*via.Descriptor)
	*d = via.Descriptor{ID: uint64(address), Segments: d.Segments[:0], Home: n.segment(uint64(address), controlSize, region)}
	if address%C.VIP_DESCRIPTOR_ALIGNMENT != 0 || !inside(d.Home) {
		d.Home.Region = nil
		return d
	}
	cs := at[C.VIP_CONTROL_SEGMENT](address)
	atomic.StoreUint32((*uint32)(&cs.Status), 0)
	segments := int(cs.SegCount)
	if segments > via.MaxSegments+1 {
		d.Fault = via.ErrFormat
		return d
	}
	if d.Home.Length += segments * segmentSize; inside(d.Home) {
		n.read(d, cs, unsafe.Slice(at[C.VIP_DATA_SEGMENT](address+controlSize), segments), isRecv)
	}
	return d
}

func inside(s via.Segment) bool {
	return s.Region != nil && s.Offset >= 0 && s.Offset <= len(s.Region.Bytes())-s.Length
}

func (n *openNIC) read(d *via.Descriptor, cs *C.VIP_CONTROL_SEGMENT, segments []C.VIP_DATA_SEGMENT, isRecv bool) {
	op := cs.Control & C.VIP_CONTROL_OP_MASK
	malformed := op == C.VIP_CONTROL_OP_RESERVED || cs.Control&C.VIP_CONTROL_RESERVED != 0 || cs.Reserved != 0
	if op != C.VIP_CONTROL_OP_SENDRECV {
		// An address segment has its reserved field where the others have their length.
		malformed = malformed || len(segments) == 0 || segments[0].Length != 0
	}
	if d.Op = via.Op(op); malformed { // the numbers are the same
		d.Fault = via.ErrFormat
		return
	}
	if op != C.VIP_CONTROL_OP_SENDRECV {
		d.Remote = via.RemoteAddress{Handle: via.MemHandle(segments[0].Handle), Offset: uint64(*asWord(&segments[0].Data))}
		segments = segments[1:]
	}
	total := 0
	for i := range segments {
		s := &segments[i]
		d.Segments = append(d.Segments, n.segment(uint64(*asWord(&s.Data)), int(s.Length), s.Handle))
		total += int(s.Length)
	}
	if isRecv {
		return
	}
	d.Fence = cs.Control&C.VIP_CONTROL_QFENCE != 0
	d.HasImmediate, d.Immediate = cs.Control&C.VIP_CONTROL_IMMEDIATE != 0, uint32(cs.ImmediateData)
	if total != int(cs.Length) {
		d.Fault = via.ErrLength
	}
}

// publish writes the results into the C descriptor, where the program may be
// spinning on the status.
func publish(d *via.Descriptor, isRecv bool) {
	cs := at[C.VIP_CONTROL_SEGMENT](C.word(d.ID))
	status := C.VIP_STATUS_DONE | operation(d, isRecv)
	if failure, failed := d.Err().(via.DescriptorError); failed { //nolint:errorlint // Err wraps nothing
		status |= uint32(failure)
	} else if isRecv {
		cs.Length = C.VIP_UINT32(d.Length)
		if d.HasImmediate {
			cs.ImmediateData = C.VIP_UINT32(d.Immediate)
			status |= C.VIP_STATUS_IMMEDIATE
		}
	}
	atomic.StoreUint32((*uint32)(&cs.Status), status)
}

func operation(d *via.Descriptor, isRecv bool) uint32 {
	switch {
	case isRecv && d.RemoteWrite:
		return C.VIP_STATUS_OP_REMOTE_RDMA_WRITE
	case isRecv:
		return C.VIP_STATUS_OP_RECEIVE
	case d.Op == via.OpWrite:
		return C.VIP_STATUS_OP_RDMA_WRITE
	case d.Op == via.OpRead:
		return C.VIP_STATUS_OP_RDMA_READ
	}
	return C.VIP_STATUS_OP_SEND
}

// release returns the address of the C descriptor that a dequeued one stood for.
func release(d *via.Descriptor) C.word {
	if d == nil {
		return 0
	}
	address := C.word(d.ID)
	if d.Err() == nil { // an error handler may yet be shown one that failed
		spare.Put(d)
	}
	return address
}
