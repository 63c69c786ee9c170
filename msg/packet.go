package msg

import (
	"encoding/binary"

	"github.com/vianet/vianet/via"
)

// kind is the first byte of a packet.
type kind uint8

const (
	eager  kind = iota + 1 // a whole message
	offer                  // request to send: the envelope of a message whose data stays with its sender
	grant                  // clear to send: a receive has taken an offer, and says where the data goes
	finish                 // the data has been written
	credit                 // nothing but the header
)

const (
	headerSize  = 9
	controlSize = 28
)

var order = binary.BigEndian

// header starts every packet.
type header struct {
	kind kind
	// credits returns slots to the peer, and eagers its share of the eager window.
	credits, eagers int
	tag             int
}

func (h header) append(packet []byte) []byte {
	packet = append(packet, byte(h.kind))
	packet = order.AppendUint16(packet, uint16(h.credits))
	packet = order.AppendUint16(packet, uint16(h.eagers))
	return order.AppendUint32(packet, uint32(h.tag))
}

func parseHeader(packet []byte) header {
	return header{kind(packet[0]), int(order.Uint16(packet[1:])), int(order.Uint16(packet[3:])), int(int32(order.Uint32(packet[5:])))}
}

// control is the body of an offer, a grant or a finish.
type control struct {
	// from and to number a request of the packet's sender, and one of its receiver.
	from, to uint32
	length   int
	target   via.RemoteAddress
}

func (c control) append(packet []byte) []byte {
	packet = order.AppendUint32(packet, c.from)
	packet = order.AppendUint32(packet, c.to)
	packet = order.AppendUint64(packet, uint64(c.length))
	packet = order.AppendUint32(packet, uint32(c.target.Handle))
	return order.AppendUint64(packet, c.target.Offset)
}

func parseControl(body []byte) (control, bool) {
	if len(body) != controlSize {
		return control{}, false
	}
	target := via.RemoteAddress{Handle: via.MemHandle(order.Uint32(body[16:])), Offset: order.Uint64(body[20:])}
	c := control{order.Uint32(body), order.Uint32(body[4:]), int(order.Uint64(body[8:])), target}
	return c, c.length >= 0
}

func (c *Config) packetSize() int { return headerSize + max(c.EagerLimit, controlSize) }

// eagerWindow is how many of one peer's eager messages a rank may have to keep.
// It is well above Credits, so that a receiver which keeps up never exhausts it.
func (c *Config) eagerWindow() int { return 4 * c.Credits }

// A slot is a descriptor, with registered room for one packet.
type slot struct {
	via.Descriptor
	segments [1]via.Segment
	room     via.Segment
	// writing is the send whose data the descriptor writes, in place of sending a packet.
	writing *request
}

func (c *Comm) newSlots(count int) ([]slot, error) {
	size := c.host.config.packetSize()
	region, err := c.pins.register(make([]byte, count*size))
	if err != nil {
		return nil, err
	}
	slots := make([]slot, count)
	for i := range slots {
		s := &slots[i]
		s.room = region.Segment(i*size, size)
		s.segments[0], s.Segments = s.room, s.segments[:]
	}
	return slots, nil
}

func bytesOf(s via.Segment) []byte { return s.Region.Bytes()[s.Offset:][:s.Length] }
