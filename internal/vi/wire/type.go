package wire

import "fmt"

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

// property is a set of facts about a frame type. The method that tests each one explains it.
type property uint8

const (
	onConnection property = 1 << iota
	changesState
	hasFeedback
	numbered
	idle
	wantsReset
	local
)

// types has an entry for every value of Type, so that a look-up needs no bounds
// check. An unknown type has no name and no properties.
var types = [256]struct {
	name       string
	properties property
}{
	Data:           {"data", onConnection | hasFeedback | numbered | wantsReset},
	Ack:            {"ack", onConnection | hasFeedback | wantsReset},
	Probe:          {"probe", onConnection | hasFeedback | wantsReset},
	Keepalive:      {"keepalive", onConnection | idle | wantsReset},
	KeepaliveAck:   {"keepalive-ack", onConnection | idle},
	ConnectRequest: {"connect-request", onConnection | changesState | numbered},
	ConnectAccept:  {"connect-accept", onConnection | changesState | numbered | wantsReset},
	ConnectConfirm: {"connect-confirm", onConnection | changesState},
	ConnectReject:  {"connect-reject", onConnection | changesState},
	NoMatch:        {"no-match", onConnection | changesState},
	Disconnect:     {"disconnect", onConnection | changesState | wantsReset},
	DisconnectAck:  {"disconnect-ack", onConnection | changesState},
	Reset:          {"reset", onConnection | changesState},
	Ping:           {"ping", 0},
	Pong:           {"pong", 0},
	Invite:         {"invite", 0},
	Listen:         {"listen", local},
	Unlisten:       {"unlisten", local},
	Pass:           {"pass", local},
}

// TypeLimit is above every known type, and so is the length of an array indexed by them.
const TypeLimit = Pass + 1

func (t Type) has(p property) bool { return types[t].properties&p != 0 }

func (t Type) String() string {
	if types[t].name == "" {
		return fmt.Sprintf("type-%d", uint8(t))
	}
	return types[t].name
}

// TypeNames lists the types that travel between nodes, in order from Data.
func TypeNames() (names []string) {
	for t := range TypeLimit {
		if t.Travels() {
			names = append(names, t.String())
		}
	}
	return names
}

// Travels reports whether t is a known type that is sent between nodes.
func (t Type) Travels() bool { return types[t].name != "" && !t.Local() }

// Local reports whether frames of this type go only from a port to its own node's agent.
func (t Type) Local() bool { return t.has(local) }

// OnConnection reports whether frames of this type belong to the connection that their ConnID names.
func (t Type) OnConnection() bool { return t.has(onConnection) }

// ChangesState reports whether frames of this type open, refuse or end a connection.
func (t Type) ChangesState() bool { return t.has(changesState) }

// HasFeedback reports whether the body starts with a Feedback.
func (t Type) HasFeedback() bool { return t.has(hasFeedback) }

// Numbered reports whether sequence number and attempt tell a frame of this
// type from all others of its connection and direction.
func (t Type) Numbered() bool { return t.has(numbered) }

// Idle reports whether frames of this type flow even when nothing is happening.
func (t Type) Idle() bool { return t.has(idle) }

// WantsReset reports whether a frame of this type is answered with a Reset when
// its connection is unknown. Final answers are not, or two ends that had both
// forgotten the connection would answer each other for ever.
func (t Type) WantsReset() bool { return t.has(wantsReset) }
