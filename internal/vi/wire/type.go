package wire

import (
	"fmt"
	"slices"
)

// Type says what a frame is for.
type Type uint8

// The frame types. Their numbers are part of the format.
const (
	Data           Type = iota + 1 // one fragment of one message
	Ack                            // what has arrived
	Probe                          // asks for an Ack when one is overdue
	Keepalive                      // asks an idle peer for a KeepaliveAck
	KeepaliveAck                   // answers a Keepalive
	ConnectRequest                 // goes to the agent, which finds a waiter
	ConnectAccept                  // answers a ConnectRequest
	ConnectConfirm                 // ends the handshake
	ConnectReject                  // the server said no
	NoMatch                        // nobody waits for that discriminator
	Disconnect                     // says why, and what had arrived
	DisconnectAck                  // answers a Disconnect
	Reset                          // the connection is unknown; never answered
	Ping                           // asks an agent for a Pong
	Pong                           // echoes a Ping
	Invite                         // a peer listens for the ConnectRequest of the one with this key
	Listen                         // tells a port's own agent of a waiter; the body is its key
	Unlisten                       // withdraws a Listen
	Pass                           // hands a ConnectRequest, its body, back to the port's own agent
)

var typeNames = []string{
	"data", "ack", "probe", "keepalive", "keepalive-ack",
	"connect-request", "connect-accept", "connect-confirm", "connect-reject", "no-match",
	"disconnect", "disconnect-ack", "reset", "ping", "pong", "invite", "listen", "unlisten", "pass",
}

func (t Type) String() string {
	if t == 0 || int(t) > len(typeNames) {
		return fmt.Sprintf("type-%d", uint8(t))
	}
	return typeNames[t-1]
}

// TypeNames lists the types that travel between nodes, in order from Data.
func TypeNames() []string { return slices.Clone(typeNames[:Invite]) }

// Numbered reports whether sequence number and attempt tell a frame of this
// type from all others of its connection and direction.
func (t Type) Numbered() bool { return t == Data || t == ConnectRequest || t == ConnectAccept }

// Idle reports whether frames of this type flow even when nothing is happening.
func (t Type) Idle() bool { return t == Keepalive || t == KeepaliveAck }

// WantsReset reports whether a frame of this type is answered with a Reset when
// its connection is unknown. Final answers are not, or two ends that had both
// forgotten would talk for ever.
func (t Type) WantsReset() bool {
	switch t {
	case Data, Ack, Probe, Keepalive, ConnectAccept, Disconnect:
		return true
	default:
		return false
	}
}
