package rma

import (
	"errors"
	"fmt"

	"github.com/vianet/vianet/via"
)

// Model says how a rank's own loads and stores meet the accesses of others.
type Model uint8

const (
	// Unified has one copy of the window, as where memory is coherent. In and Out do nothing.
	Unified Model = iota
	// Separate has a private copy for Load and Store, and a public one for Put,
	// Get and Accumulate. Only In and Out carry data between them.
	Separate
)

// WindowConfig describes one rank's part of a window. Each rank may give another.
type WindowConfig struct {
	// Size is in bytes, and may be 0.
	Size  int
	Model Model
	// Check refuses, with a [MisuseError], each use of this part that would work
	// otherwise under one Model than under the other. It costs a byte for each
	// byte, and a round trip for each access.
	Check bool
}

// A Window is memory on every rank, zero at first, that all ranks can reach.
type Window struct {
	world   *World
	id      int
	own     *exposure
	model   Model
	private []byte
	targets []target // by rank
	freed   bool
}

// target is what an origin knows of a rank's part. It asks on its first access.
type target struct {
	handle  via.MemHandle
	size    int
	checked bool
	locked  bool
}

// NewWindow is collective: every rank calls it, and it returns once all have.
func (w *World) NewWindow(config WindowConfig) (*Window, error) {
	if err := w.enter(); err != nil {
		return nil, err
	}
	defer w.leave()
	if config.Model > Separate {
		return nil, fmt.Errorf("rma: a window is Unified or Separate, not %d", config.Model)
	}
	memory, err := w.newPages(config.Size)
	if err != nil {
		return nil, err
	}
	own := &exposure{size: config.Size, lock: lock{holds: make([]bool, w.Size())}}
	if own.public, err = w.register(memory, via.MemAttributes{RDMAWrite: true, RDMARead: true}); err != nil {
		return nil, err
	}
	if config.Model == Separate {
		memory = make([]byte, config.Size)
	}
	if config.Check {
		own.checker = &checker{newer: make([]side, config.Size)}
	}
	window := &Window{world: w, id: w.windows + 1, own: own, model: config.Model, private: memory, targets: make([]target, w.Size())}
	w.server.expose(window.id, own)
	if err := w.barrier(callNewWindow, window.id); err != nil {
		return nil, errors.Join(err, window.withdraw())
	}
	w.windows++
	return window, nil
}

// Fence is collective. Whatever any rank did before it comes before whatever any
// does after it. It does neither In nor Out.
func (w *Window) Fence() error { return w.barrier(callFence) }

// Free is collective, and ends the window.
func (w *Window) Free() error {
	if err := w.barrier(callFree); err != nil {
		return err
	}
	return w.withdraw()
}

func (w *Window) barrier(kind callKind) error {
	if err := w.enter(root); err != nil {
		return err
	}
	defer w.world.leave()
	return w.world.barrier(kind, w.id)
}

func (w *Window) withdraw() error {
	w.freed = true
	w.world.server.expose(w.id, nil)
	return w.own.public.Deregister()
}

var errFreed = errors.New("rma: the window is freed")

// enter is World.enter for a call about one rank's part.
func (w *Window) enter(rank int) error {
	switch {
	case w.freed:
		return errFreed
	case rank < 0 || rank >= len(w.targets):
		return fmt.Errorf("%w: there is no rank %d among %d", ErrRange, rank, len(w.targets))
	}
	return w.world.enter()
}

func (w *Window) target(rank int) (*target, error) {
	t := &w.targets[rank]
	if t.handle != 0 {
		return t, nil
	}
	values, err := w.world.call(rank, request{kind: callDescribe, window: w.id}, nil)
	if err != nil {
		return nil, err
	}
	t.handle, t.size, t.checked = via.MemHandle(values[0]), values[1], values[2] != 0
	return t, nil
}

// Size returns the bytes of this rank's part.
func (w *Window) Size() int { return w.own.size }

// Load reads this rank's private copy, from an offset in bytes.
func (w *Window) Load(dst []byte, offset int) error {
	err := w.local(load, offset, len(dst))
	if err == nil {
		copy(dst, w.private[offset:])
	}
	return err
}

// Store writes this rank's private copy, from an offset in bytes.
func (w *Window) Store(src []byte, offset int) error {
	err := w.local(store, offset, len(src))
	if err == nil {
		copy(w.private[offset:], src)
	}
	return err
}

// In copies a range of bytes from the public copy to the private one, so that
// Load sees what has been put or accumulated there.
func (w *Window) In(offset, length int) error {
	err := w.local(in, offset, length)
	if err == nil && w.model == Separate {
		copy(w.private[offset:][:length], w.own.public.Bytes()[offset:])
	}
	return err
}

// Out copies a range of bytes from the private copy to the public one, so that
// Get and Accumulate see what has been stored there.
func (w *Window) Out(offset, length int) error {
	err := w.local(out, offset, length)
	if err == nil && w.model == Separate {
		copy(w.own.public.Bytes()[offset:], w.private[offset:][:length])
	}
	return err
}

// local checks a use of this rank's own part.
func (w *Window) local(u use, offset, length int) error {
	switch size := w.own.size; {
	case w.freed:
		return errFreed
	case offset < 0 || length < 0 || length > size-offset:
		return fmt.Errorf("%w: %d bytes at %d, in a window of %d", ErrRange, length, offset, size)
	}
	if misuse, at := w.own.checker.note(u, shape{offset: offset, length: length, blocks: 1}); misuse != 0 {
		return &MisuseError{Misuse: misuse, Rank: w.world.Rank(), Offset: at}
	}
	return nil
}
