package via

import "fmt"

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

// MaxTransferSize is the size of the largest message.
const MaxTransferSize = 16 << 20
