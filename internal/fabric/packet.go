package fabric

import (
	"unsafe"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/buffers"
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
	// hits is what rules have done to it while somebody watched.
	hits []hit

	// While it waits, the packet is on a line or else held by a rule. ticket
	// numbers the waits of all packets in the order that they began.
	due    sched.Time
	ticket uint64
	line   *line
	holder *faults.Instance
	// passes is how many more frames must pass a reordered one.
	passes int
	// behind is set while an overtaking counts the packet.
	behind bool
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

	// These are for viewers. conn is nil unless the frame is of a VI connection,
	// and number is its place among that connection's frames.
	conn   *conn
	number uint32
	sentAt sched.Time

	// A stray frame is addressed to no node.
	broadcast, stray, paced, duplicate, corrupted, reordered, toAcceptor bool
	mark
}

const (
	// memoryLimit bounds the bytes of the frames that wait.
	memoryLimit = 1 << 30
	// sparePackets bounds the packets that are kept for reuse after a flood.
	sparePackets = 1 << 17

	packetSize = int(unsafe.Sizeof(packet{}))
)

// pool recycles packets and their buffers.
type pool struct {
	packets     []*packet
	used, limit int
}

func (s *pool) packet() *packet {
	last := len(s.packets) - 1
	if last < 0 {
		return &packet{}
	}
	p := s.packets[last]
	s.packets[last], s.packets = nil, s.packets[:last]
	return p
}

// own copies the frame into the pool's memory, and adds the cost to its sender's
// share. A sender gets no more than is still free: one that floods takes half at
// most, and always leaves some for the others.
func (s *pool) own(p *packet, share *int) bool {
	cost := packetSize + buffers.Capacity(len(p.data))
	if *share+cost > s.limit-s.used {
		return false
	}
	*share += cost
	s.used += cost
	p.data, p.owned = buffers.Clone(p.data), true
	return true
}

func (s *pool) recycle(p *packet, share *int) {
	if size := cap(p.data); p.owned {
		*share -= packetSize + size
		s.used -= packetSize + size
		buffers.Put(p.data)
	}
	if len(s.packets) < sparePackets {
		p.data, p.owned, p.steps, p.taken, p.hits = nil, false, p.steps[:0], 0, p.hits[:0]
		s.packets = append(s.packets, p)
	}
}
