// Package flows gives each frame an identity that is the same in every run: its
// flow, and its place in that flow. Rules, recordings and viewers all use it.
//
// The fabric calls Frame.Describe when a frame is sent, and Table.Identify once
// it knows the frame's receiver.
package flows

import (
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

// Protocol is a frame's EtherType, shifted up by a byte that for IPv4 holds the
// IP protocol.
type Protocol uint32

// The protocols that a rule can name.
const (
	VIA  Protocol = wire.EtherType << 8
	ARP  Protocol = 0x0806 << 8
	IPv4 Protocol = 0x0800 << 8
	ICMP          = IPv4 | 1
	TCP           = IPv4 | 6
	UDP           = IPv4 | 17
)

var protos = map[Protocol]faults.Proto{VIA: faults.VIA, ARP: faults.ARP, ICMP: faults.ICMP, TCP: faults.TCP, UDP: faults.UDP}

// ProtocolNamed returns zero for an unknown name.
func ProtocolNamed(name faults.Proto) Protocol {
	for protocol, proto := range protos {
		if proto == name {
			return protocol
		}
	}
	return 0
}

// A Frame is what rules and observers know of a frame.
type Frame struct {
	// From and To are indices into the topology's Hosts.
	From, To uint16
	Protocol Protocol
	Flow     Flow
	// Conn, Seq, Attempt and Type are zero unless it is a VI frame. Conn counts
	// the connections of the pair of nodes, from 1, in the order that they first send.
	Conn    uint32
	Attempt uint16
	Type    faults.Type
	Seq     faults.Seq
	// Ordinal stands in for Seq and Attempt unless the frame is Numbered. It counts
	// the frames with the same direction, Protocol, Conn and Type, from 0.
	Ordinal uint32
	// Size and the ports can be matched, but are no part of the frame's identity.
	FromPort, ToPort uint16
	Size             int
}

// A Flow names a connection of two nodes in terms that do not depend on which
// of the two sends first. The zero Flow is that of a frame of no connection.
type Flow struct {
	// Opener is one more than the index of the node that asked for the connection.
	Opener uint16
	// Number counts the opener's connections to that peer and service, from 1. It
	// is zero if the connection's place among them is unknown.
	Number uint32
	// Service is a hash of what the opener asked for, or zero if that is unknown.
	Service uint64
	// Draw tells the connection from the others of its two nodes in random draws.
	Draw uint32
	// Refusals counts the requests for it that have found nobody waiting.
	Refusals uint32
}

// Numbered reports whether Seq and Attempt tell the frame from all others of its
// connection and direction.
func (f *Frame) Numbered() bool { return wire.Type(f.Type).Numbered() }

// Resent reports whether the frame repeats an earlier one.
func (f *Frame) Resent() bool { return f.Attempt > 1 && f.Numbered() }

// Selectable reports whether a rule can name the frame's protocol and type.
func (f *Frame) Selectable() bool {
	if f.Protocol == VIA {
		return wire.Type(f.Type).Travels()
	}
	return f.Type == 0 && protos[f.Protocol] != ""
}

// match returns what selects this frame alone among those of its direction. A
// frame that is not Numbered is the nth of its kind, or of all frames if it is
// not Selectable.
func (f *Frame) match(nth int) faults.Match {
	switch {
	case f.Type == faults.Data:
		return faults.Match{Type: f.Type, Conn: int(f.Conn), Seq: new(f.Seq), Attempt: int(f.Attempt)}
	case f.Numbered():
		return faults.Match{Type: f.Type, Conn: int(f.Conn), Attempt: int(f.Attempt)}
	case !f.Selectable():
		return faults.Match{Nth: nth}
	case f.Protocol == VIA:
		return faults.Match{Type: f.Type, Conn: int(f.Conn), Nth: nth}
	}
	return faults.Match{Proto: protos[f.Protocol], Nth: nth}
}

// Trace describes a frame that is the nth of those that a rule placed on it would select.
func (f *Frame) Trace(hosts []topology.Host, discriminator faults.Discriminator, nth int) trace.Frame {
	frame := trace.Frame{From: hosts[f.From].Name, To: hosts[f.To].Name, Size: f.Size}
	if f.Flow.Number != 0 {
		frame.Flow = trace.Flow{Opener: hosts[f.Flow.Opener-1].Name, Discriminator: discriminator, Conn: int(f.Flow.Number), Nth: nth}
		nth = int(f.Ordinal) + 1
	}
	frame.Match = f.match(nth)
	return frame
}
