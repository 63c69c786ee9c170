package conform

import (
	"errors"
	"sync/atomic"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
)

var errUnplugged = errors.New("the test unplugged the device")

// tap is a device that lets a test drop or change frames at an exact step, which a rule of the fabric
// cannot do. By default it passes everything.
type tap struct {
	nic.Device
	muted     atomic.Bool // nothing passes, either way
	doubled   atomic.Bool // each frame arrives twice
	unplugged atomic.Bool
	filter    atomic.Pointer[dataFilter]
	passed    atomic.Uint64 // a bit for each of the first data frames that has got through
}

// A dataFilter returns what becomes of an arriving data frame, or nil to drop it.
type dataFilter func(wire.Frame) wire.Frame

func (t *tap) Send(frames [][]byte) (int, error) {
	switch {
	case t.unplugged.Load():
		return 0, errUnplugged
	case t.muted.Load():
		return len(frames), nil
	}
	return t.Device.Send(frames)
}

func (t *tap) Receive(buffers [][]byte) (int, error) {
	if t.unplugged.Load() {
		return 0, errUnplugged
	}
	room := len(buffers)
	if t.doubled.Load() {
		room = (room + 1) / 2
	}
	count, err := t.Device.Receive(buffers[:room])
	kept := 0
	for _, frame := range buffers[:count] {
		if frame = t.admit(frame); frame != nil {
			buffers[kept] = append(buffers[kept][:0], frame...)
			kept++
		}
	}
	copies := min(kept, len(buffers)-room)
	for i := range copies {
		buffers[kept+i] = append(buffers[kept+i][:0], buffers[i]...)
	}
	return kept + copies, err
}

func (t *tap) admit(frame []byte) []byte {
	if t.muted.Load() {
		return nil
	}
	f, parsed := wire.Parse(frame)
	if !parsed || f.Type() != wire.Data {
		return frame
	}
	seq := f.Seq()
	if filter := t.filter.Load(); filter != nil {
		f = (*filter)(f)
	}
	if f != nil {
		t.passed.Or(1 << seq)
	}
	return f
}

func (t *tap) set(filter dataFilter) { t.filter.Store(&filter) }
func (t *tap) heal()                 { t.filter.Store(nil) }

// withhold drops every attempt of one data frame, counted from 0, until heal.
func (t *tap) withhold(seq wire.Seq) {
	t.set(func(f wire.Frame) wire.Frame {
		if f.Seq() == seq {
			return nil
		}
		return f
	})
}

func (t *tap) unplug() {
	t.unplugged.Store(true)
	t.Wake()
}

// awaitFrame returns once the provider has handled a data frame.
func (t *fixture) awaitFrame(seq wire.Seq) {
	t.spin("a data frame to arrive", func() bool { return t.tap.passed.Load()&(1<<seq) != 0 })
	t.nic.Stats() // it waits for the lock, which the provider holds from receiving to handling
}
