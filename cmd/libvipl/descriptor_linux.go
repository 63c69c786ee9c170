package main

// #include "shell.h"
import "C"

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/vianet/vianet/via"
)

const (
	controlSize = C.sizeof_VIP_CONTROL_SEGMENT
	segmentSize = C.sizeof_VIP_DATA_SEGMENT
)

// translate returns the Go descriptor for a C one, and clears the C one's status.
// If the C descriptor is misaligned, outside its region or still posted, translate
// leaves it alone and returns a descriptor that package via refuses.
func (n *openNIC) translate(vi *via.VI, address C.word, region C.VIP_MEM_HANDLE, isRecv bool) *via.Descriptor {
	home := n.segment(uint64(address), controlSize, region)
	var d *via.Descriptor
	if address%C.VIP_DESCRIPTOR_ALIGNMENT == 0 && inside(home) {
		d = posted.add(address, n, vi, region)
	}
	if d == nil {
		return &via.Descriptor{ID: uint64(address), Home: via.Segment{Length: controlSize}}
	}
	*d = via.Descriptor{ID: uint64(address), Segments: d.Segments[:0], Home: home}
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
	} else if d.Op != via.OpRead && total <= via.MaxTransferSize && slices.ContainsFunc(d.Segments, onMainStack) {
		d.Inline = copyOf(d.Segments)
	}
}

// onMainStack reports whether a segment may be among main's local variables. A send
// goes on after main has returned, and by then exit has overwritten those.
func onMainStack(s via.Segment) bool {
	return s.Length > 0 && inside(s) && mainStackTop-s.Region.Remote(s.Offset).Offset < mainStackSize
}

// The main thread's stack grows down from mainStackTop. The size is a generous guess,
// since a false match costs only a copy.
var mainStackTop = uint64(C.main_stack_top())

const mainStackSize = 1 << 30

// copyOf returns the segments' data, or nil if a segment is outside its region.
func copyOf(segments []via.Segment) (data []byte) {
	for _, s := range segments {
		if s.Length == 0 {
			continue
		}
		if !inside(s) {
			return nil
		}
		data = append(data, s.Region.Bytes()[s.Offset:][:s.Length]...)
	}
	return data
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
