package forward

import (
	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/live/machine"
)

// txBatch gathers the frames that leave by one socket into batches.
type txBatch struct {
	sender *packet.Sender
	socket packet.Socket
	frames [packet.Batch][]byte // each keeps its memory for the next batch
	// nodes has, for each frame, the node to charge if it is lost.
	nodes [packet.Batch]int
	// ifindexes are those of the nodes' veths, or nil if the socket has its own.
	ifindexes []int
	waiting   int
	lost      []uint64
	// carrier is nil unless the socket is on a real interface.
	carrier *packet.Carrier
}

func newTxBatch(socket packet.Socket, lost []uint64) *txBatch {
	return &txBatch{sender: packet.NewSender(socket), socket: socket, lost: lost}
}

// openTxBatch returns a txBatch to every node's veth.
func openTxBatch(lost []uint64) (*txBatch, error) {
	socket, err := packet.Open()
	if err != nil {
		return nil, err
	}
	t := newTxBatch(socket, lost)
	t.ifindexes = make([]int, packet.Batch)
	// Frames must bypass the kernel's taps, or the receive rings would get them straight back.
	return t, socket.Bypass()
}

// add copies in a frame that is given in parts.
func (t *txBatch) add(node int, parts ...[]byte) {
	frame := t.frames[t.waiting][:0]
	for _, part := range parts {
		frame = append(frame, part...)
	}
	t.frames[t.waiting], t.nodes[t.waiting] = frame, node
	if t.ifindexes != nil {
		t.ifindexes[t.waiting] = machine.FirstIfindex + node
	}
	t.waiting++
	if t.waiting == packet.Batch {
		t.flush()
	}
}

// flush never waits: a frame that its interface refuses is lost.
func (t *txBatch) flush() {
	if t.carrier != nil && t.waiting > 0 {
		t.carrier.Check()
	}
	for next := 0; next < t.waiting; {
		sent, errno := t.sender.Send(t.frames[next:t.waiting], t.ifindexes[min(next, len(t.ifindexes)):])
		next += sent
		if errno != 0 {
			t.lost[t.nodes[next]]++
			next++
		}
	}
	t.waiting = 0
}
