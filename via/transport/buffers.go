package transport

import "math/bits"

const (
	// maxBuffered bounds what all the peers of an Endpoint can make one pool hold.
	maxBuffered = 128 << 20
	// maxSpare bounds the memory that is kept for reuse.
	maxSpare = 16 << 20
)

// bufferPool lends the memory for frames that cannot be delivered yet, in
// sizes that are powers of two.
type bufferPool struct {
	free        [32][][]byte
	lent, spare int
}

func sizeClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

func (p *bufferPool) fits(size int) bool { return p.lent+1<<sizeClass(size) <= maxBuffered }

// get returns nil if too much is on loan.
func (p *bufferPool) get(size int) []byte {
	if !p.fits(size) {
		return nil
	}
	class := sizeClass(size)
	p.lent += 1 << class
	free := p.free[class]
	if len(free) == 0 {
		return make([]byte, size, 1<<class)
	}
	p.free[class] = free[:len(free)-1]
	p.spare -= 1 << class
	return free[len(free)-1][:size]
}

// put takes back what get returned, nil included.
func (p *bufferPool) put(buffer []byte) {
	p.lent -= cap(buffer)
	if buffer != nil && p.spare+cap(buffer) <= maxSpare {
		class := sizeClass(cap(buffer))
		p.free[class] = append(p.free[class], buffer)
		p.spare += cap(buffer)
	}
}
