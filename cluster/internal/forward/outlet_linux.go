package forward

import (
	"github.com/vianet/vianet/cluster/internal/machine"
	"github.com/vianet/vianet/internal/packet"
)

// outlet gathers the frames that leave the fabric, for any nodes, into batches.
type outlet struct {
	sender    *packet.Sender
	socket    packet.Socket
	frames    [packet.Batch][]byte // each keeps its memory for the next batch
	ifindexes [packet.Batch]int
	waiting   int
	lost      []uint64
}

func openOutlet(lost []uint64) (*outlet, error) {
	socket, err := packet.Open()
	if err != nil {
		return nil, err
	}
	// Past the taps, or every frame would come straight back in an inlet.
	return &outlet{sender: packet.NewSender(socket), socket: socket, lost: lost}, socket.Bypass()
}

func (o *outlet) deliver(node int, frame []byte) {
	o.frames[o.waiting] = append(o.frames[o.waiting][:0], frame...)
	o.ifindexes[o.waiting] = machine.FirstIfindex + node
	if o.waiting++; o.waiting == packet.Batch {
		o.flush()
	}
}

// flush never waits for a node: a frame that its veth refuses is lost.
func (o *outlet) flush() {
	for next := 0; next < o.waiting; {
		sent, errno := o.sender.Send(o.frames[next:o.waiting], o.ifindexes[next:o.waiting])
		next += sent
		if errno != 0 {
			o.lost[o.ifindexes[next]-machine.FirstIfindex]++
			next++
		}
	}
	o.waiting = 0
}
