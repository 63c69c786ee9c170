package memnic

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/vianet/vianet/internal/device/poll"
	"github.com/vianet/vianet/internal/device/ring"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// streamBatch is the smallest batch that counts as bulk traffic. A request and its reply have fewer frames.
const streamBatch = 8

// shared is a handle whose rings lead to the fabric of a live cluster.
type shared struct {
	info   nic.Info
	rings  *ring.End
	waiter *poll.Waiter
	// refused is set from a Send that found the ring full until a Wait finds room.
	refused atomic.Bool
}

// Adopt makes a device of the rings that a cluster's supervisor has created. It
// owns the files from then on, even if it fails.
func Adopt(memory, wakeup *os.File, info nic.Info, layout ring.Layout) (nic.Device, error) {
	rings, err := ring.Attach(memory, wakeup, layout)
	if err != nil {
		return nil, err
	}
	s := &shared{info: info, rings: rings}
	if s.waiter, err = poll.NewWaiter(s, wakeup); err != nil {
		return nil, errors.Join(err, rings.Close())
	}
	return s, nil
}

func (s *shared) Info() nic.Info { return s.info }

func (s *shared) Send(frames [][]byte) (int, error) {
	defer s.rings.Flush()
	s.detectStream(len(frames))
	for sent, frame := range frames {
		if len(frame) > nic.HeaderSize+s.info.MTU {
			return sent, fmt.Errorf("send on %s: a frame of %d bytes is too long", s.info.Name, len(frame))
		}
		if !s.rings.Put(frame) {
			if !s.refused.Swap(true) {
				s.waiter.Wake() // a Wait in progress must start again, to wait for room too
			}
			return sent, nil
		}
	}
	return len(frames), nil
}

func (s *shared) Receive(buffers [][]byte) (int, error) {
	defer s.rings.Flush()
	filled := 0
	for range min(s.rings.Pending(), len(buffers)) {
		if frame, ok := s.rings.Take(buffers[filled]); ok {
			buffers[filled] = frame
			filled++
		}
	}
	s.detectStream(filled)
	return filled, nil
}

// detectStream tells the waiter about bulk traffic, which changes the CPU that it should poll on.
func (s *shared) detectStream(batch int) {
	if batch >= streamBatch {
		s.waiter.Streaming()
	}
}

func (s *shared) Wait(deadline sched.Time) {
	s.waiter.Wait(deadline)
	if s.canRetrySend() {
		s.refused.Store(false)
	}
}

// canRetrySend reports whether a refused Send would now find room.
func (s *shared) canRetrySend() bool { return s.refused.Load() && s.rings.HasRoom() }

func (s *shared) Ready() bool   { return s.rings.HasFrames() || s.canRetrySend() }
func (s *shared) ArmWakeup()    { s.rings.ArmWakeup(s.refused.Load()) }
func (s *shared) DisarmWakeup() { s.rings.DisarmWakeup() }
func (s *shared) Wake()         { s.waiter.Wake() }

func (s *shared) Close() error { return errors.Join(s.waiter.Close(), s.rings.Close()) }
