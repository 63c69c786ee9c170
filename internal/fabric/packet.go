package fabric

import (
	"unsafe"

	"github.com/vianet/vianet/internal/base/buffers"
	"github.com/vianet/vianet/internal/fabric/observe"
	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/sched"
)

// A packet is a frame inside the fabric.
type packet struct {
	observe.Packet
	route
	// owned is set once the frame has had to wait. Until then, Data is the sender's own memory.
	owned bool
	// steps are those of the latest verdict, of which taken are behind it.
	steps []rules.Step
	taken int

	// While it waits, the packet is on a line or else held by a rule. ticket
	// numbers the waits of all packets in the order that they began.
	due    sched.Time
	ticket uint64
	line   *line
	holder *rules.Instance
	// passes is how many more frames must pass a reordered one.
	passes int
	// behind is set while an overtaking counts the packet.
	behind bool
	// slot is the packet's place in the calendar, kept only while it is held.
	slot int
}

// A route is what forwarding needs of a packet, and its copies start with.
type route struct {
	pathKey uint64
	lag     lag
	// routed is the version of the outages that detour was decided under.
	routed uint64
	// silencedBy had crashed the sender when the frame was sent.
	silencedBy    *rules.Instance
	detour, paced bool
	// injected is set on a reset that the fabric made, which no rule sees.
	injected bool
	// These are set on a frame, other than a VI frame, whose unicast address is no node's own.
	foreignSource, foreignDestination bool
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
	cost := packetSize + buffers.Capacity(len(p.Data))
	if *share+cost > s.limit-s.used {
		return false
	}
	*share += cost
	s.used += cost
	p.Data, p.owned = buffers.Clone(p.Data), true
	return true
}

func (s *pool) recycle(p *packet, share *int) {
	if size := cap(p.Data); p.owned {
		*share -= packetSize + size
		s.used -= packetSize + size
		buffers.Put(p.Data)
	}
	if len(s.packets) < sparePackets {
		p.Data, p.owned, p.steps, p.taken = nil, false, p.steps[:0], 0
		s.packets = append(s.packets, p)
	}
}
