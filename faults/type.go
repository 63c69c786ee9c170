package faults

import (
	"github.com/vianet/vianet/internal/vi/wire"
)

// Type is the type of a frame, which docs/wire.md describes.
type Type uint8

// The types of VI frame.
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

// Types lists every type that a rule can select.
func Types() (types []Type) {
	for t := Data; t <= Invite; t++ {
		types = append(types, t)
	}
	return types
}

// String returns the type as a file gives it.
func (t Type) String() string { return wire.Type(t).String() }

// Idle reports whether frames of this type only keep a connection alive.
func (t Type) Idle() bool { return wire.Type(t).Idle() }

// Seq is the sequence number of a frame.
type Seq uint64
