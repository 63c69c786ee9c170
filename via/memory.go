package via

import "math"

// A Tag is a protection tag. A VI can use only the regions that share its tag.
type Tag struct {
	// ID is the program's own, for telling tags apart in attributes.
	ID uint64

	nic       *NIC
	users     int
	destroyed bool
}

// NewTag creates a protection tag.
func (n *NIC) NewTag() (*Tag, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.admit(n.tags, n.attributes.Limits.Tags, "tags"); err != nil {
		return nil, err
	}
	n.tags++
	return &Tag{nic: n}, nil
}

// Destroy fails with ErrResource while a VI or a region has the tag.
func (t *Tag) Destroy() error {
	n := t.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.alive(t.destroyed); err != nil {
		return err
	}
	if t.users > 0 {
		return ErrResource.because("the tag is in use")
	}
	t.destroyed = true
	n.tags--
	return nil
}

func (n *NIC) checkTag(t *Tag) error {
	if t != nil && (t.nic != n || t.destroyed) {
		return ErrInvalidTag
	}
	return nil
}

func (t *Tag) use(change int) {
	if t != nil {
		t.users += change
	}
}

func (t *Tag) matches(other *Tag) bool { return t == other || t == nil || other == nil }

// MemHandle names a region to a peer. It is never 0 or all ones.
type MemHandle uint32

// A RemoteAddress is a place in a peer's region, which the peer gets from
// Region.Remote and passes on by any means.
type RemoteAddress struct {
	Handle MemHandle
	// Offset is that of the place plus the region's base, if RegisterAt gave it
	// one. So for a C program's region it is a virtual address.
	Offset uint64
}

// A Region is registered memory.
type Region struct {
	nic        *NIC
	memory     []byte
	base       uint64
	handle     MemHandle
	attributes MemAttributes
	registered bool
}

// Register makes memory usable in descriptors. Regions may overlap.
func (n *NIC) Register(memory []byte, attributes MemAttributes) (*Region, error) {
	return n.RegisterAt(0, memory, attributes)
}

// RegisterAt is Register for a region whose first byte peers know as base in
// place of 0, as VIPL's know it by its virtual address. Segments still count from 0.
func (n *NIC) RegisterAt(base uint64, memory []byte, attributes MemAttributes) (*Region, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	limits, size := &n.attributes.Limits, int64(len(memory))
	if err := n.admit(len(n.regions), limits.Regions, "regions"); err != nil {
		return nil, err
	}
	switch {
	case size == 0:
		return nil, ErrInvalidParameter.because("a region cannot be empty")
	case base+uint64(size) < base:
		return nil, ErrInvalidParameter.because("the region's addresses wrap around")
	case size > limits.RegionBytes:
		return nil, ErrResource.because("a region holds at most %d bytes", limits.RegionBytes)
	case size > limits.RegisteredBytes-n.registeredBytes:
		return nil, ErrResource.because("the NIC registers at most %d bytes", limits.RegisteredBytes)
	}
	if err := n.checkTag(attributes.Tag); err != nil {
		return nil, err
	}
	r := &Region{nic: n, memory: memory, base: base, handle: n.nextHandle(), attributes: attributes, registered: true}
	n.regions[r.handle] = r
	n.registeredBytes += size
	attributes.Tag.use(1)
	return r, nil
}

// nextHandle counts upwards, so that a peer's stale handle names nothing.
func (n *NIC) nextHandle() MemHandle {
	for {
		n.lastHandle = n.lastHandle%(math.MaxUint32-1) + 1
		if n.regions[n.lastHandle] == nil {
			return n.lastHandle
		}
	}
}

// Bytes returns the memory that was registered.
func (r *Region) Bytes() []byte { return r.memory }

// Segment returns a part of the region for a descriptor. It is checked when it is used.
func (r *Region) Segment(offset, length int) Segment {
	return Segment{Region: r, Offset: offset, Length: length}
}

// Remote returns the address by which a peer's RDMA reaches the given offset.
func (r *Region) Remote(offset int) RemoteAddress {
	return RemoteAddress{Handle: r.handle, Offset: r.base + uint64(offset)}
}

// Deregister withdraws the region. Once it returns, the provider does not touch
// the memory again: descriptors and RDMA that still need it fail.
func (r *Region) Deregister() error {
	n := r.nic
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := r.check(); err != nil {
		return err
	}
	n.placement.finish()
	r.registered = false
	delete(n.regions, r.handle)
	n.registeredBytes -= int64(len(r.memory))
	r.attributes.Tag.use(-1)
	return nil
}

// Attributes returns the region's settings.
func (r *Region) Attributes() (MemAttributes, error) {
	r.nic.mu.Lock()
	defer r.nic.mu.Unlock()
	if err := r.check(); err != nil {
		return MemAttributes{}, err
	}
	return r.attributes, nil
}

// SetAttributes changes the region's settings, also for transfers under way.
func (r *Region) SetAttributes(attributes MemAttributes) error {
	r.nic.mu.Lock()
	defer r.nic.mu.Unlock()
	if err := r.check(); err != nil {
		return err
	}
	if err := r.nic.checkTag(attributes.Tag); err != nil {
		return err
	}
	r.attributes.Tag.use(-1)
	attributes.Tag.use(1)
	r.attributes = attributes
	return nil
}

func (r *Region) check() error {
	if !r.registered {
		return errDeregistered
	}
	return r.nic.alive(false)
}

// access returns the given bytes of r if vi may use them. Every access to
// registered memory comes through here.
func (r *Region) access(vi *VI, offset, length uint64) ([]byte, bool) {
	if r == nil || r.nic != vi.nic || !r.registered || !r.attributes.Tag.matches(vi.attributes.Tag) {
		return nil, false
	}
	if size := uint64(len(r.memory)); offset > size || length > size-offset {
		return nil, false
	}
	return r.memory[offset : offset+length], true
}
