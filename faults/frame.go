package faults

import (
	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/internal/vi/wire"
)

// Protocol is a frame's EtherType, shifted up by a byte that for IPv4 holds the
// IP protocol.
type Protocol uint32

// The protocols that a Proto can name.
const (
	ProtocolVIA  Protocol = wire.EtherType << 8
	ProtocolARP  Protocol = 0x0806 << 8
	ProtocolIPv4 Protocol = 0x0800 << 8
	ProtocolICMP          = ProtocolIPv4 | 1
	ProtocolTCP           = ProtocolIPv4 | 6
	ProtocolUDP           = ProtocolIPv4 | 17
)

var protocols = map[Proto]Protocol{VIA: ProtocolVIA, ARP: ProtocolARP, ICMP: ProtocolICMP, TCP: ProtocolTCP, UDP: ProtocolUDP}

// Frame is what rules know of a frame.
type Frame struct {
	// From and To are indices into the topology's Hosts.
	From, To uint16
	Protocol Protocol
	Flow     Flow
	// Conn, Seq, Attempt and Type are zero unless it is a VI frame. Conn counts
	// the connections of the pair of nodes, from 1, in the order that they first send.
	Conn    uint32
	Seq     wire.Seq
	Attempt uint16
	Type    wire.Type
	// Ordinal stands in for Seq and Attempt unless the Type is Numbered. It counts
	// the frames with the same direction, Protocol, Conn and Type.
	Ordinal uint32
	// Size and the ports can be matched, but are no part of the frame's identity.
	Size             int
	FromPort, ToPort uint16
}

// identity tells a frame from all others of a run. It has two parts so that a
// burst can take neighbours in a stream.
type identity struct {
	stream   uint64
	position uint32
}

// identity returns the frame's identity, with its stream hashed under seed. See
// Rule.LegacyDraws for byConn.
func (f *Frame) identity(seed uint64, byConn bool) identity {
	conn := f.Conn
	if f.Flow.Number != 0 && !byConn {
		conn = f.Flow.Draw
		// A request that is made again must not meet the fate of the refused one.
		if f.Flow.Refusals != 0 && (f.Type == wire.ConnectRequest || f.Type == wire.NoMatch) {
			seed = mix.Pair(seed, uint64(f.Flow.Refusals))
		}
	}
	position, attempt := f.Ordinal, uint16(0)
	if f.Type.Numbered() {
		position, attempt = uint32(f.Seq), f.Attempt
	}
	path := uint64(f.From)<<48 | uint64(f.To)<<32 | uint64(f.Protocol)
	kind := uint64(conn)<<32 | uint64(f.Type)<<16 | uint64(attempt)
	return identity{mix.Pair(mix.Pair(seed, path), kind), position}
}
