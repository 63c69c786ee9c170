package transport

import "github.com/vianet/vianet/internal/base/buffers"

// maxBuffered bounds the bytes that one pool lends, so that peers cannot exhaust an Endpoint's memory.
const maxBuffered = 128 << 20

// bufferPool lends the memory for frames that cannot be delivered yet.
type bufferPool struct{ lent int }

func (p *bufferPool) fits(size int) bool { return p.lent+buffers.Capacity(size) <= maxBuffered }

// get returns nil if too much is on loan.
func (p *bufferPool) get(size int) []byte {
	if !p.fits(size) {
		return nil
	}
	p.lent += buffers.Capacity(size)
	return buffers.Get(size)
}

// put takes back what get returned, nil included.
func (p *bufferPool) put(buffer []byte) {
	if buffer != nil {
		p.lent -= cap(buffer)
		buffers.Put(buffer)
	}
}
