package topology

import (
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/units"
)

// Config describes a cluster as its user wrote it.
type Config struct {
	// Shape lays out switches and links, as in "star" or "tree,fanout=4". It
	// is a star if Shape, Switches and Links are all empty.
	Shape    string   `json:"shape,omitzero"`
	Nodes    []Node   `json:"nodes,omitzero"`
	Switches []string `json:"switches,omitzero"`
	Links    []Link   `json:"links,omitzero"`
	// Link holds the settings of every link that does not have its own.
	Link LinkSettings `json:"link,omitzero"`
	// NIC, Arch and RxRing hold for every node that does not have its own.
	NIC    NICKind   `json:"nic,omitzero"`
	Arch   arch.Arch `json:"arch,omitzero"`
	RxRing RxRing    `json:"rx_ring,omitzero"`
}

// Node is one machine of a cluster.
type Node struct {
	Name   string    `json:"name,omitzero" file:"required"`
	NIC    NICKind   `json:"nic,omitzero"`
	Arch   arch.Arch `json:"arch,omitzero"`
	RxRing RxRing    `json:"rx_ring,omitzero"`
	// Device is the Ethernet interface of a Raw node. It makes Raw the default kind.
	Device string `json:"device,omitzero"`
}

// NICKind says how a live node's VI frames reach the fabric. The simulator
// emulates every kind.
type NICKind string

// The kinds of NIC.
const (
	// Veth is the default kind: AF_PACKET on a veth pair.
	Veth NICKind = "veth"
	// Emu is rings in memory that a program shares with the fabric.
	Emu NICKind = "emu"
	// Raw is Veth for a node whose frames go on to leave by a real interface.
	Raw NICKind = "raw"
)

// NICKinds lists every kind of NIC.
func NICKinds() []NICKind { return []NICKind{Veth, Emu, Raw} }

// RxRing models a slow receiver, which takes Frames frames each Interval and
// loses the rest. The zero value loses nothing.
type RxRing struct {
	Frames   int           `json:"frames,omitzero" file:"nonzero"`
	Interval time.Duration `json:"interval,omitzero" file:"nonzero"`
}

// Link joins two nodes or switches, in both directions.
type Link struct {
	Endpoints [2]string `json:"endpoints,omitzero" file:"required,short"`
	LinkSettings
}

// LinkSettings hold for each direction of a link. A zero field is not set.
type LinkSettings struct {
	Rate units.Rate `json:"rate,omitzero" file:"nonzero"`
	// Delay is a pointer because no delay at all is a setting too.
	Delay *time.Duration `json:"delay,omitzero"`
	MTU   int            `json:"mtu,omitzero" file:"nonzero"`
	// Limit is how many frames may queue for the link.
	Limit int `json:"limit,omitzero" file:"nonzero"`
}
