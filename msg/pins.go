package msg

import (
	"slices"
	"unsafe"

	"github.com/vianet/vianet/via"
)

// The cache keeps its buffers from being collected, so it takes few and none that is huge.
const (
	cachedPins    = 16
	maxCachedSize = 4 << 20
)

// pins registers the program's buffers, and remembers the latest, since programs
// use theirs again. A region holds on to its memory, so its address cannot come
// to mean another buffer.
type pins struct {
	nic    *via.NIC
	cached []*pin // the least recently used first
}

type pin struct {
	region *via.Region
	users  int // requests, and the cache
}

func (p *pins) take(buffer []byte) (*pin, error) {
	i := slices.IndexFunc(p.cached, func(cached *pin) bool { return cached.holds(buffer) })
	if i >= 0 {
		found := p.cached[i]
		p.cached = append(slices.Delete(p.cached, i, i+1), found)
		found.users++
		return found, nil
	}
	region, err := p.nic.Register(buffer, via.MemAttributes{RDMAWrite: true})
	if err != nil {
		return nil, err
	}
	fresh := &pin{region: region, users: 1}
	if len(buffer) <= maxCachedSize {
		if len(p.cached) == cachedPins {
			p.cached[0].release()
			p.cached = slices.Delete(p.cached, 0, 1)
		}
		p.cached = append(p.cached, fresh)
		fresh.users++
	}
	return fresh, nil
}

func (p *pin) release() {
	if p.users--; p.users == 0 {
		_ = p.region.Deregister() // it fails only once the rank has
	}
}

func (p *pin) holds(buffer []byte) bool {
	offset := p.offsetOf(buffer)
	return offset >= 0 && offset <= len(p.region.Bytes())-len(buffer)
}

func (p *pin) offsetOf(buffer []byte) int {
	return int(uintptr(unsafe.Pointer(&buffer[0])) - uintptr(unsafe.Pointer(&p.region.Bytes()[0])))
}
