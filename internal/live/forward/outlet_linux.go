package forward

import (
	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/live/machine"
)

// outlet gathers the frames that leave by one socket into batches.
type outlet struct {
	sender *packet.Sender
	socket packet.Socket
	frames [packet.Batch][]byte // each keeps its memory for the next batch
	// nodes are charged with the frames that are lost.
	nodes [packet.Batch]int
	// ifindexes are those of the nodes' veths, or nil if the socket has its own.
	ifindexes []int
	waiting   int
	lost      []uint64
	// carrier is nil unless the socket is on a real interface.
	carrier *packet.Carrier
}

func newOutlet(socket packet.Socket, lost []uint64) *outlet {
	return &outlet{sender: packet.NewSender(socket), socket: socket, lost: lost}
}

// openOutlet returns an outlet to every node's veth.
func openOutlet(lost []uint64) (*outlet, error) {
	socket, err := packet.Open()
	if err != nil {
		return nil, err
	}
	o := newOutlet(socket, lost)
	o.ifindexes = make([]int, packet.Batch)
	// Past the taps, or every frame would come straight back in an inlet.
	return o, socket.Bypass()
}

// add copies in a frame that is given in parts.
func (o *outlet) add(node int, parts ...[]byte) {
	frame := o.frames[o.waiting][:0]
	for _, part := range parts {
		frame = append(frame, part...)
	}
	o.frames[o.waiting], o.nodes[o.waiting] = frame, node
	if o.ifindexes != nil {
		o.ifindexes[o.waiting] = machine.FirstIfindex + node
	}
	if o.waiting++; o.waiting == packet.Batch {
		o.flush()
	}
}

// flush never waits: a frame that its interface refuses is lost.
func (o *outlet) flush() {
	if o.carrier != nil && o.waiting > 0 {
		o.carrier.Check()
	}
	for next := 0; next < o.waiting; {
		sent, errno := o.sender.Send(o.frames[next:o.waiting], o.ifindexes[min(next, len(o.ifindexes)):])
		next += sent
		if errno != 0 {
			o.lost[o.nodes[next]]++
			next++
		}
	}
	o.waiting = 0
}
