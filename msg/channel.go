package msg

import "github.com/vianet/vianet/via"

// A Channel carries packets between two ranks: whole, once and in order. Matching,
// credits and the data of a rendezvous remain this package's. A rank that has
// channels polls them while it waits, and never sleeps.
type Channel interface {
	// Send keeps no reference to the packet. At most Pair.Slots are sent that the
	// peer has not finished with.
	Send(packet []byte) error
	// Receive returns the next packet, which must last until the next call, or nil
	// if none has come. It does not block.
	Receive() ([]byte, error)
}

// A Pair describes one end of a Channel that is to be made.
type Pair struct {
	// NIC is the rank's handle. Whatever is made through it ends with the rank.
	NIC *via.NIC
	// Local and Remote are free for a VI.ConnectPeer.
	Local  string
	Remote via.Address
	// Each direction needs room for Slots packets of up to PacketSize bytes.
	Slots, PacketSize int
}
