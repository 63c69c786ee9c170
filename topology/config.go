package topology

import (
	"time"

	"github.com/vianet/vianet/units"
)

// Config describes a cluster as its user wrote it.
type Config struct {
	// Shape lays out switches and links, as in "star" or "tree,fanout=4". It
	// is a star if Shape, Switches and Links are all empty.
	Shape    string
	Nodes    []Node
	Switches []string
	Links    []Link
	// Link holds the settings of every link that does not have its own.
	Link LinkSettings
	// NIC and RxRing hold for every node that does not have its own.
	NIC    NICKind
	RxRing RxRing
}

// Node is one machine of a cluster.
type Node struct {
	Name   string
	NIC    NICKind
	RxRing RxRing
}

// NICKind says how a live node's VI frames reach the fabric. The simulator
// emulates every kind.
type NICKind string

// Veth is the default kind: AF_PACKET on a veth pair.
const Veth NICKind = "veth"

// RxRing models a slow receiver, which takes Frames frames each Interval and
// loses the rest. The zero value loses nothing.
type RxRing struct {
	Frames   int
	Interval time.Duration
}

// Link joins two nodes or switches, in both directions.
type Link struct {
	Endpoints [2]string
	LinkSettings
}

// LinkSettings hold for each direction of a link. A zero field is not set.
type LinkSettings struct {
	Rate units.Rate
	// Delay is a pointer because no delay at all is a setting too.
	Delay *time.Duration
	MTU   int
	// Limit is how many frames may queue for the link.
	Limit int
}
