package via

import (
	"cmp"
	"fmt"

	"github.com/vianet/vianet/nic"
)

// Reliability is a level of service. The levels are single bits, as in VIPL.
type Reliability uint8

const (
	// Unreliable delivers a message whole, once or never, and in any order.
	Unreliable Reliability = 1 << iota
	// ReliableDelivery delivers each message once and in order, or breaks the connection.
	ReliableDelivery
	// ReliableReception also tells the sender when the receiver could not take a message.
	ReliableReception
)

func (r Reliability) String() string {
	switch r {
	case Unreliable:
		return "unreliable"
	case ReliableDelivery:
		return "reliable-delivery"
	case ReliableReception:
		return "reliable-reception"
	}
	return fmt.Sprintf("reliability-%d", uint8(r))
}

// Limits that every NIC has.
const (
	// MaxTransferSize is the size of the largest message.
	MaxTransferSize = 16 << 20
	// MaxDiscriminator is the length of the longest discriminator.
	MaxDiscriminator = 64
	// MaxSegments is the most segments that a descriptor can have.
	MaxSegments = 252
)

// Limits bound what one NIC handle can hold. In a Config they can model a
// smaller NIC, and a zero field takes the default that its comment gives.
type Limits struct {
	RegisteredBytes int64 // of all regions together: 1 TiB
	RegionBytes     int64 // of one region: 64 GiB
	Regions         int   // 65,536
	Tags            int   // 4,096
	VIs             int   // 16,384
	Descriptors     int   // on one work queue: 1,048,576
	CQs             int   // 4,096
	CQEntries       int   // on one CQ: 1,048,576
}

func (l Limits) withDefaults() Limits {
	return Limits{
		RegisteredBytes: cmp.Or(l.RegisteredBytes, 1<<40),
		RegionBytes:     cmp.Or(l.RegionBytes, 64<<30),
		Regions:         cmp.Or(l.Regions, 1<<16),
		Tags:            cmp.Or(l.Tags, 1<<12),
		VIs:             cmp.Or(l.VIs, 1<<14),
		Descriptors:     cmp.Or(l.Descriptors, 1<<20),
		CQs:             cmp.Or(l.CQs, 1<<12),
		CQEntries:       cmp.Or(l.CQEntries, 1<<20),
	}
}

// NICAttributes describe a NIC handle, and do not change while it is open.
type NICAttributes struct {
	Name string
	Addr nic.Addr
	// NativeMTU is the size of the device's frames. Longer messages are fragmented.
	NativeMTU int
	// Levels is the mask of the levels on offer, and ReadLevels of those that
	// have RDMA Read and atomics.
	Levels, ReadLevels Reliability
	Limits             Limits
}

// VIAttributes are the settings of a VI. Two VIs connect only if their
// Reliability and MaxTransferSize are equal.
type VIAttributes struct {
	Reliability Reliability
	// MaxTransferSize bounds one message. Zero stands for the largest.
	MaxTransferSize int
	// Tag must match that of every region that the VI uses. Nil matches any.
	Tag *Tag
	// RDMAWrite and RDMARead let the peer do that through this VI.
	RDMAWrite, RDMARead bool
}

// MemAttributes are the settings of a region.
type MemAttributes struct {
	// Tag must match that of every VI that uses the region. Nil matches any.
	Tag *Tag
	// RDMAWrite and RDMARead let peers do that to the region.
	RDMAWrite, RDMARead bool
}
