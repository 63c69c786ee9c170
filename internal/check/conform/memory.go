package conform

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/via"
)

const (
	// small fits in one frame, and large takes several.
	small = 100
	large = 10_000
	// margin surrounds each segment, to catch a stray byte. It is odd, to misalign them.
	margin = 3
)

// pattern returns bytes that are never zero, and that differ with the seed and the place.
func pattern(seed, size int) []byte {
	data := make([]byte, 0, size+8)
	for i := uint64(0); len(data) < size; i++ {
		data = binary.LittleEndian.AppendUint64(data, mix.Pair(uint64(seed), i)|0x0101010101010101)
	}
	return data[:size]
}

// register makes a region for local use only.
func (t *fixture) register(memory []byte) *via.Region {
	return must(t.nic.Register(memory, via.MemAttributes{Tag: t.tag}))
}

// openToRDMA is the attributes of a region that peers may write and read.
func (t *fixture) openToRDMA() via.MemAttributes {
	return via.MemAttributes{Tag: t.tag, RDMAWrite: true, RDMARead: true}
}

// buffer returns a descriptor with segments of these sizes, each in a zeroed region of its own.
func (t *fixture) buffer(sizes ...int) *via.Descriptor {
	d := &via.Descriptor{}
	for _, size := range sizes {
		d.Segments = append(d.Segments, t.register(make([]byte, size+2*margin)).Segment(margin, size))
	}
	return d
}

// message returns a send of data, in one segment or in segments of the given sizes.
func (t *fixture) message(data []byte, sizes ...int) *via.Descriptor {
	if sizes == nil {
		sizes = []int{len(data)}
	}
	d := t.buffer(sizes...)
	for _, s := range d.Segments {
		data = data[copy(s.Region.Bytes()[s.Offset:][:s.Length], data):]
	}
	return d
}

// mostSegments returns as many sizes as a descriptor can have segments, and their sum.
func mostSegments() (sizes []int, total int) {
	for i := range via.MaxSegments {
		sizes, total = append(sizes, 1+i%97), total+1+i%97
	}
	return sizes, total
}

func withImmediate(d *via.Descriptor, value uint32) *via.Descriptor {
	d.HasImmediate, d.Immediate = true, value
	return d
}

// regionOf returns the region of a descriptor's first segment.
func regionOf(d *via.Descriptor) *via.Region { return d.Segments[0].Region }

// retag moves a region to a tag that no VI has.
func (t *fixture) retag(region *via.Region) {
	attributes := must(region.Attributes())
	attributes.Tag = must(t.nic.NewTag())
	ok(region.SetAttributes(attributes))
}

// contents returns what a descriptor from buffer has received, and checks that
// the rest of its regions is untouched.
func contents(d *via.Descriptor) []byte {
	var data []byte
	for _, s := range d.Segments {
		memory, end := s.Region.Bytes(), s.Offset+min(s.Length, d.Length-len(data))
		data = append(data, memory[s.Offset:end]...)
		untouched("the memory before a segment", memory[:s.Offset])
		untouched("the memory after the data", memory[end:])
	}
	equal("the descriptor's length", d.Length, len(data))
	return data
}

// unfilled checks that nothing has landed in a descriptor from buffer.
func unfilled(d *via.Descriptor) {
	for _, s := range d.Segments {
		untouched("a buffer that must stay unused", s.Region.Bytes())
	}
}

// shareAddress gives each node the address that the other passes.
func (t *fixture) shareAddress(own via.RemoteAddress) (theirs via.RemoteAddress) {
	data := t.swap(must(binary.Append(nil, binary.BigEndian, own)))
	must(binary.Decode(data, binary.BigEndian, &theirs))
	return theirs
}

// word views the start of memory, which must be aligned, as a number.
func word(memory []byte) *uint64 { return (*uint64)(unsafe.Pointer(&memory[0])) }

// lastWord may be used while RDMA is landing.
func lastWord(memory []byte) uint64 { return atomic.LoadUint64(word(memory[len(memory)-8:])) }
