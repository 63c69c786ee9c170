package rma

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/via"
)

// Put writes src to the public copy of a rank's part, by RDMA. If a number cannot
// be converted exactly, it fails with an *arch.ConversionError and writes nothing.
func (w *Window) Put(src []byte, a Access) error {
	if err := w.enter(a.Rank); err != nil {
		return err
	}
	defer w.world.leave()
	p, err := w.plan(src, a)
	if err != nil || p.remote.blocks == 0 {
		return err
	}
	region, at, err := w.world.inPlace(&p, src)
	if err == nil && region == nil {
		region, at, err = w.world.stage(&p, src)
	}
	if err == nil {
		err = w.check(&p, put)
	}
	if err != nil {
		return err
	}
	return w.world.transfer(via.OpWrite, &p, region, at)
}

// Get reads the public copy of a rank's part into dst, by RDMA. If a number cannot
// be converted exactly, it fails with an *arch.ConversionError and leaves dst alone.
func (w *Window) Get(dst []byte, a Access) error {
	if err := w.enter(a.Rank); err != nil {
		return err
	}
	defer w.world.leave()
	p, err := w.plan(dst, a)
	if err != nil || p.remote.blocks == 0 {
		return err
	}
	if err := w.check(&p, get); err != nil {
		return err
	}
	region, at, err := w.world.inPlace(&p, dst)
	switch {
	case err != nil:
		return err
	case region != nil:
		return w.world.transfer(via.OpRead, &p, region, at)
	}
	return w.world.getStaged(&p, dst)
}

// bounceLimit is the size up to which data always goes through staging memory, since copying so little costs
// less than a look-up in the registration cache.
const bounceLimit = 256

// inPlace returns the region through which the NIC reaches local, and the blocks
// in it, or nil if the data must go through staging memory.
func (w *World) inPlace(p *plan, local []byte) (*via.Region, shape, error) {
	if p.ours != p.theirs || p.local.bytes() <= bounceLimit {
		return nil, shape{}, nil
	}
	m, offset := w.space.find(local)
	if m == nil {
		return nil, shape{}, nil
	}
	region, err := w.lookUp(m)
	at := p.local
	at.offset = offset
	return region, at, err
}

// reserve makes the staging memory at least so large.
func (w *World) reserve(size int) error {
	if w.staging != nil {
		if size <= len(w.staging.Bytes()) {
			return nil
		}
		if err := w.dropStaging(); err != nil {
			return err
		}
	}
	memory, err := w.newPages(size)
	if err == nil {
		w.staging, err = w.register(memory, via.MemAttributes{})
	}
	return err
}

func (w *World) dropStaging() error {
	staging := w.staging
	w.staging = nil
	return staging.Deregister()
}

// stage packs src into staging memory, in the target's format.
func (w *World) stage(p *plan, src []byte) (*via.Region, shape, error) {
	at := p.remote.packed()
	if err := w.reserve(at.bytes()); err != nil {
		return nil, at, err
	}
	return w.staging, at, convertBlocks(w.staging.Bytes(), at, p.theirs, src, p.local, p.ours)
}

func (w *World) getStaged(p *plan, dst []byte) error {
	at := p.remote.packed()
	if err := w.reserve(at.bytes()); err != nil {
		return err
	}
	if err := w.transfer(via.OpRead, p, w.staging, at); err != nil {
		return err
	}
	got, format := w.staging.Bytes(), p.theirs
	if p.ours.Size() > 8 && p.ours != format {
		// Only a long double can fail to convert. Convert into scratch first, so that a failure leaves dst unchanged.
		w.scratch = slices.Grow(w.scratch[:0], p.local.bytes())[:p.local.bytes()]
		if err := convertBlocks(w.scratch, p.local.packed(), p.ours, got, at, format); err != nil {
			return err
		}
		got, at, format = w.scratch, p.local.packed(), p.ours
	}
	return convertBlocks(dst, p.local, p.ours, got, at, format)
}

// maxPiece keeps the response to a read within what the provider recycles.
const maxPiece = 128 << 10

// transfer moves the blocks of a local region to or from the target.
func (w *World) transfer(op via.Op, p *plan, region *via.Region, local shape) error {
	remote := p.remote
	if local.stride == local.length && remote.stride == remote.length {
		remote.length, remote.blocks = remote.bytes(), 1
	}
	w.pipe.vi = w.origins[p.rank]
	for i := 0; i < remote.blocks && w.pipe.err == nil; i++ {
		for done := 0; done < remote.length; done += maxPiece {
			d := w.pipe.next()
			d.Op, d.Remote = op, p.target.address(remote.start(i)+done)
			d.Segments = append(d.Segments, region.Segment(local.start(i)+done, min(maxPiece, remote.length-done)))
			w.pipe.post(d)
		}
	}
	return w.lost(p.rank, w.pipe.drain())
}

func (t *target) address(offset int) via.RemoteAddress {
	return via.RemoteAddress{Handle: t.handle, Offset: uint64(offset)}
}

// pipeline keeps many descriptors under way on one VI, and remembers the first error.
type pipeline struct {
	vi             *via.VI
	ring           [64]via.Descriptor
	posted, reaped int
	err            error
}

// next returns a descriptor with no segments, waiting for one if it must.
func (p *pipeline) next() *via.Descriptor {
	if p.posted-p.reaped == len(p.ring) {
		p.reap()
	}
	d := &p.ring[p.posted%len(p.ring)]
	d.Segments = d.Segments[:0]
	return d
}

func (p *pipeline) post(d *via.Descriptor) {
	if err := p.vi.PostSend(d); err != nil {
		p.err = cmp.Or(p.err, err)
		return
	}
	p.posted++
}

func (p *pipeline) reap() {
	_, err := p.vi.SendWait(via.Forever)
	p.err = cmp.Or(p.err, err)
	p.reaped++
}

// drain waits for all that was posted.
func (p *pipeline) drain() (err error) {
	for p.reaped < p.posted {
		p.reap()
	}
	err, p.err, p.posted, p.reaped = p.err, nil, 0, 0
	return err
}
