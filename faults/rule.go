package faults

import (
	"time"

	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via/wire"
)

// A Rule selects frames and does something to them. A zero field is not set.
type Rule struct {
	// Name seeds the rule's random draws, and is unique among the rules in force.
	Name string

	// From and To select one direction; an empty list is any node.
	From, To []string
	// Between selects both directions between two nodes.
	Between []string
	// Link selects the frames that cross the link between two endpoints.
	Link  []string
	Match Match

	// The rule starts At, lasts For and starts again every Period.
	At, For, Period time.Duration
	// Count is the most times that the rule acts.
	Count int

	// Loss and the other pointers tell "0%", which tests nothing but is a
	// fair point of a sweep, from a rule with no action.
	Loss *Loss
	Drop bool
	// Delay, Jitter and Rate shape frames, and keep their order.
	Delay, Jitter *time.Duration
	Rate          units.Rate
	// Reorder makes a frame fall behind the next Gap frames.
	Reorder   *units.Chance
	Gap       int
	Duplicate *Duplicate
	Corrupt   *units.Chance
	// Hold makes a frame wait while later ones pass.
	Hold time.Duration
	// Partition drops the frames between nodes of different groups.
	Partition [][]string
	// Down takes out the link between two endpoints.
	Down []string
}

// Match narrows a rule to some frames.
type Match struct {
	Proto Proto
	Type  wire.Type
	// Conn counts the connections of a pair of nodes, from 1.
	Conn    int
	Seq     *wire.Seq
	Attempt int
	// Nth and Every count the frames that the other keys select, from 1.
	Nth, Every int
	// Size is the length of the Ethernet frame.
	Size units.Size
	// Port is the TCP, UDP or VI port at either end.
	Port int
}

// Proto is the protocol of a frame.
type Proto string

// The protocols that a rule can select.
const (
	VIA  Proto = "via"
	TCP  Proto = "tcp"
	UDP  Proto = "udp"
	ICMP Proto = "icmp"
	ARP  Proto = "arp"
)

// Loss drops frames at random, in bursts of mean length Burst if that is above 1.
type Loss struct {
	Rate  units.Chance
	Burst int
}

// Duplicate copies frames at random. A copy arrives After its original.
type Duplicate struct {
	Rate  units.Chance
	After time.Duration
}
