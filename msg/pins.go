package msg

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/vianet/vianet/via"
)

// Cached buffers cannot be garbage collected, so the cache takes only a few, and none that is huge.
const (
	cachedPins    = 16
	maxCachedSize = 4 << 20
)

// pins registers the program's buffers, and remembers the latest, since programs
// use theirs again. A region holds on to its memory, so its address cannot come
// to mean another buffer.
type pins struct {
	nic *via.NIC

	// The listener's task may register slots for a new connection while the rank runs.
	mu     sync.Mutex
	cached []*pin // the least recently used first
}

type pin struct {
	region *via.Region
	users  atomic.Int32 // requests, and the cache
}

func (p *pins) take(buffer []byte) (*pin, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.cached, func(cached *pin) bool { return cached.holds(buffer) })
	if i >= 0 {
		found := p.cached[i]
		p.cached = append(slices.Delete(p.cached, i, i+1), found)
		found.users.Add(1)
		return found, nil
	}
	region, err := p.registerLocked(buffer, via.MemAttributes{RDMAWrite: true})
	if err != nil {
		return nil, err
	}
	fresh := &pin{region: region}
	fresh.users.Add(1)
	if len(buffer) <= maxCachedSize {
		if len(p.cached) == cachedPins {
			p.evict()
		}
		p.cached = append(p.cached, fresh)
		fresh.users.Add(1)
	}
	return fresh, nil
}

// register is for the rank's own memory, which stays registered.
func (p *pins) register(memory []byte) (*via.Region, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.registerLocked(memory, via.MemAttributes{})
}

// registerLocked gives up cached buffers for as long as the NIC is full.
func (p *pins) registerLocked(memory []byte, attributes via.MemAttributes) (*via.Region, error) {
	for {
		region, err := p.nic.Register(memory, attributes)
		if !errors.Is(err, via.ErrResource) || len(p.cached) == 0 {
			return region, err
		}
		p.evict()
	}
}

func (p *pins) evict() {
	p.cached[0].release()
	p.cached = slices.Delete(p.cached, 0, 1)
}

func (p *pin) release() {
	if p.users.Add(-1) == 0 {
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
