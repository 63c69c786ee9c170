package via

import (
	"github.com/vianet/vianet/internal/vi/transport"
	"github.com/vianet/vianet/internal/vi/wire"
)

// maxSpareResponse is the size of the largest response buffer that is kept for reuse.
const maxSpareResponse = 128 << 10

// response answers a read or a fetching atomic. It holds a copy of the data, so
// a resend says the same as the first time, and needs no registered memory.
type response struct {
	message transport.Message
	data    []byte
}

func (r *response) Gather(piece []byte, offset int) bool {
	copy(piece, r.data[offset:])
	return true
}

func (vi *VI) respond(data []byte) {
	if !vi.traffic.answered.take(len(data)) {
		vi.violated()
		return
	}
	r := vi.nic.takeResponse()
	r.data = append(r.data[:0], data...)
	r.message = transport.Message{Message: wire.Message{Op: wire.OpResponse, Length: uint32(len(data))}, Payload: r}
	vi.conn.Send(&r.message)
}

func (n *NIC) takeResponse() *response {
	last := len(n.spareResponses) - 1
	if last < 0 {
		return &response{}
	}
	r := n.spareResponses[last]
	n.spareResponses = n.spareResponses[:last]
	return r
}

func (n *NIC) recycle(r *response) {
	if len(n.spareResponses) < maxResponses && cap(r.data) <= maxSpareResponse {
		n.spareResponses = append(n.spareResponses, r)
	}
}
