package rma

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/vianet/vianet/arch"
)

// An Access says which elements a Put, Get or Accumulate moves. It counts in
// elements of Type, so it means the same whatever their size on each rank.
type Access struct {
	// Rank is the target, and Offset the first element in its part of the window.
	Rank, Offset int
	// Type is converted between the two ranks' formats. The zero value is bytes.
	Type arch.Type
	// Raw turns the conversion off, as hardware would: the target takes the
	// origin's bytes for a number of its own format. Only the sizes must agree.
	Raw bool
	// Strided is the zero value for the whole of the local slice, in one piece.
	Strided Strided
}

// Strided is Blocks pieces of Length elements, such as the rows of a tile.
// Any but the zero value needs both, unless the local slice is empty.
type Strided struct {
	Blocks, Length int
	// Stride is from the start of one block to that of the next in the window,
	// and LocalStride in the local slice. Zero leaves no gap.
	Stride, LocalStride int
}

// ErrRange is wrapped by the error for an access outside a window, a slice or the ranks.
var ErrRange = errors.New("rma: out of range")

// shape is blocks in memory, in bytes. They do not overlap.
type shape struct{ offset, length, stride, blocks int }

func (s shape) start(block int) int { return s.offset + block*s.stride }

func (s shape) bytes() int { return s.length * s.blocks }

// packed returns the same blocks with no gaps, from the start of their memory.
func (s shape) packed() shape { return shape{length: s.length, stride: s.length, blocks: s.blocks} }

// fit returns the shape of the blocks in memory of the given size, and whether
// they lie inside it. It divides, since a product could overflow.
func (s Strided) fit(offset, stride, elementSize, memorySize int) (shape, bool) {
	room := memorySize / elementSize
	switch {
	case offset < 0 || offset > room:
		return shape{}, false
	case s.Blocks == 0 || s.Length == 0:
		return shape{}, true
	case s.Blocks == 1 || stride == 0:
		stride = s.Length
	}
	spare := room - offset - s.Length
	return shape{offset * elementSize, s.Length * elementSize, stride * elementSize, s.Blocks}, spare >= 0 && s.Blocks-1 <= spare/stride
}

// plan is an Access that has been checked.
type plan struct {
	rank          int
	target        *target
	local, remote shape
	ours, theirs  arch.Format // equal if there is nothing to convert
}

func (w *Window) plan(local []byte, a Access) (p plan, err error) {
	if a.Type > arch.LongDouble {
		return p, fmt.Errorf("rma: there is no %s", a.Type)
	}
	p.rank, p.ours, p.theirs = a.Rank, w.world.Format(a.Type), w.world.node.ArchOf(a.Rank).Format(a.Type)
	s, size := a.Strided, p.ours.Size()
	switch {
	case a.Raw && size != p.theirs.Size():
		return p, fmt.Errorf("rma: a raw access needs elements of one size, and %s is %s here and %s on rank %d", a.Type, p.ours, p.theirs, a.Rank)
	case min(s.Blocks, s.Length) < 0 || min(cmp.Or(s.Stride, s.Length), cmp.Or(s.LocalStride, s.Length)) < s.Length:
		return p, fmt.Errorf("rma: the blocks of %+v overlap, or a number is negative", s)
	case s == Strided{} && len(local)%size != 0:
		return p, fmt.Errorf("rma: %d bytes are not a whole number of elements of %s, which takes %d here", len(local), a.Type, size)
	case s == Strided{}:
		s = Strided{Blocks: 1, Length: len(local) / size}
	case min(s.Blocks, s.Length) == 0 && len(local) > 0:
		return p, fmt.Errorf("rma: %+v would move nothing: set both Blocks and Length", s)
	}
	if a.Raw {
		p.ours = p.theirs
	}
	var fits bool
	if p.local, fits = s.fit(0, s.LocalStride, size, len(local)); !fits {
		return p, fmt.Errorf("%w: %s, in a local slice of %d", ErrRange, s.describe(s.LocalStride, a.Type), len(local)/size)
	}
	if p.target, err = w.target(a.Rank); err != nil {
		return p, err
	}
	if p.remote, fits = s.fit(a.Offset, s.Stride, p.theirs.Size(), p.target.size); !fits {
		return p, fmt.Errorf("%w: %s from element %d, where rank %d has room for %d",
			ErrRange, s.describe(s.Stride, a.Type), a.Offset, a.Rank, p.target.size/p.theirs.Size())
	}
	return p, nil
}

func (s Strided) describe(stride int, t arch.Type) string {
	if s.Blocks == 1 {
		return fmt.Sprintf("%d of %s", s.Length, t)
	}
	return fmt.Sprintf("%d blocks of %d of %s, %d apart", s.Blocks, s.Length, t, cmp.Or(stride, s.Length))
}

// check tells the target's checker of an access, if it has one.
func (w *Window) check(p *plan, u use) (err error) {
	if p.target.checked {
		_, err = w.world.call(p.rank, request{kind: callCheck, window: w.id, op: int(u), shape: p.remote}, nil)
	}
	return err
}

// convertBlocks converts each block of src to the same block of dst.
func convertBlocks(dst []byte, to shape, toFormat arch.Format, src []byte, from shape, fromFormat arch.Format) error {
	for i := range from.blocks {
		if err := arch.Convert(dst[to.start(i):][:to.length], toFormat, src[from.start(i):][:from.length], fromFormat); err != nil {
			return fmt.Errorf("rma: %w", err)
		}
	}
	return nil
}
