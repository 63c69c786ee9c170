package fabric

import (
	"math/bits"
	"unsafe"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
)

// A packet is a frame inside the fabric.
type packet struct {
	journey
	// data is the sender's own memory until the frame first has to wait.
	data  []byte
	owned bool
	// steps are those of the latest verdict, of which taken are behind it.
	steps []faults.Step
	taken int

	// While it waits, the packet is on a line or else held by a rule. ticket
	// numbers the waits of all packets in the order that they began.
	due    sched.Time
	ticket uint64
	line   *line
	holder *faults.Instance
	// passes is how many more frames must pass a reordered one.
	passes int
	// slot is the packet's place in the calendar, kept only while it is held.
	slot int
}

// A journey is the part of a packet that its copies share.
type journey struct {
	frame faults.Frame
	flow  uint64
	// hop is the link that the frame is on, or has last crossed.
	hop topology.Hop
	// serial numbers the frames in the order that they were sent.
	serial uint64
	// routed is the version of the outages that detour was decided under.
	routed uint64
	detour bool
	// silencedBy had crashed the sender when the frame was sent.
	silencedBy *faults.Instance

	broadcast, paced, duplicate, corrupted, reordered bool
	mark
}

const (
	// memoryLimit bounds the bytes of the frames that wait.
	memoryLimit = 1 << 30
	// spareLimit bounds the bytes that are kept for reuse after a flood.
	spareLimit = 64 << 20

	packetSize = int(unsafe.Sizeof(packet{}))
	// Buffers have a power of two as their capacity, up to what holds the largest MTU.
	smallestBuffer = 128
	bufferClasses  = 18
)

// pool recycles packets and their buffers.
type pool struct {
	packets            []*packet
	buffers            [bufferClasses][][]byte
	used, spare, limit int
}

func (s *pool) packet() *packet {
	last := len(s.packets) - 1
	if last < 0 {
		return &packet{}
	}
	p := s.packets[last]
	s.packets[last], s.packets = nil, s.packets[:last]
	s.spare -= packetSize
	return p
}

// own copies the frame into the pool's memory, and adds the cost to its sender's
// share. A sender gets no more than is still free: one that floods takes half at
// most, and always leaves some for the others.
func (s *pool) own(p *packet, share *int) bool {
	class := bits.Len(uint(max(len(p.data), smallestBuffer) - 1))
	cost := packetSize + 1<<class
	if *share+cost > s.limit-s.used {
		return false
	}
	*share += cost
	s.used += cost
	var buffer []byte
	if free := s.buffers[class]; len(free) > 0 {
		last := len(free) - 1
		buffer, free[last], s.buffers[class] = free[last], nil, free[:last]
		s.spare -= cap(buffer)
	} else {
		buffer = make([]byte, 0, 1<<class)
	}
	p.data, p.owned = append(buffer, p.data...), true
	return true
}

func (s *pool) recycle(p *packet, share *int) {
	keep := s.spare < spareLimit
	if size := cap(p.data); p.owned {
		*share -= packetSize + size
		s.used -= packetSize + size
		if class := bits.TrailingZeros(uint(size)); keep {
			s.buffers[class] = append(s.buffers[class], p.data[:0])
			s.spare += size
		}
	}
	if keep {
		p.data, p.owned, p.steps, p.taken = nil, false, p.steps[:0], 0
		s.packets = append(s.packets, p)
		s.spare += packetSize
	}
}
