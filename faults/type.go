package faults

import (
	"github.com/vianet/vianet/internal/vi/wire"
)

// Type is the type of a VI frame or a TCP segment.
type Type uint8

// The types of VI frame, which docs/wire.md describes. TCP has Data and Ack too.
const (
	Data           = Type(wire.Data)
	Ack            = Type(wire.Ack)
	Probe          = Type(wire.Probe)
	Keepalive      = Type(wire.Keepalive)
	KeepaliveAck   = Type(wire.KeepaliveAck)
	ConnectRequest = Type(wire.ConnectRequest)
	ConnectAccept  = Type(wire.ConnectAccept)
	ConnectConfirm = Type(wire.ConnectConfirm)
	ConnectReject  = Type(wire.ConnectReject)
	NoMatch        = Type(wire.NoMatch)
	Disconnect     = Type(wire.Disconnect)
	DisconnectAck  = Type(wire.DisconnectAck)
	Reset          = Type(wire.Reset)
	Ping           = Type(wire.Ping)
	Pong           = Type(wire.Pong)
	Invite         = Type(wire.Invite)
)

// The types that only TCP has. A segment with data and a FIN is both Data and Fin.
const (
	Syn = Type(wire.TypeLimit) + iota
	SynAck
	Fin
	Rst
)

var tcpNames = [...]string{"syn", "syn-ack", "fin", "rst"}

// Types lists every type that a rule can select.
func Types() (types []Type) {
	for t := range Rst + 1 {
		if t.Of(VIA) || t.Of(TCP) {
			types = append(types, t)
		}
	}
	return types
}

// Of reports whether frames of the protocol can have this type.
func (t Type) Of(proto Proto) bool {
	if proto == TCP {
		return t == Data || t == Ack || t >= Syn && t <= Rst
	}
	return proto == VIA && wire.Type(t).Travels()
}

// String returns the type as a file gives it.
func (t Type) String() string {
	if t >= Syn && t <= Rst {
		return tcpNames[t-Syn]
	}
	return wire.Type(t).String()
}

// Idle reports whether frames of this type only keep a connection alive.
func (t Type) Idle() bool { return wire.Type(t).Idle() }

// Seq is the sequence number of a VI frame, or the offset of a byte in a TCP stream.
type Seq uint64
