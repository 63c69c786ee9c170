package forward

import (
	"slices"
	"time"

	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/feed"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/watch"
)

const (
	// throttleSleep is how long the loop leaves the processor to a viewer that is behind.
	throttleSleep = 500 * time.Microsecond
	// trickleEvery is how often a throttled loop gives every sender a turn all the same,
	// so that programs see a slow network and not an outage.
	trickleEvery = 10 * time.Millisecond
)

// Attach has the fabric write to a viewer's ring, until detach is called.
func (l *Loop) Attach(ring *feed.RingWriter, options watch.Options) (detach func()) {
	viewer := &fabric.Viewer{Sink: ring, Keep: options.Keep, Counts: options.Snapshots}
	_ = l.do(func(f *fabric.Fabric, _ sched.Time) error {
		f.Attach(viewer)
		l.feeds = append(l.feeds, ring)
		return nil
	})
	return func() {
		_ = l.do(func(f *fabric.Fabric, _ sched.Time) error {
			f.Detach(viewer)
			l.feeds = slices.DeleteFunc(l.feeds, func(other *feed.RingWriter) bool { return other == ring })
			return nil
		})
		ring.Drain()
	}
}

func (l *Loop) flushFeeds() {
	for _, ring := range l.feeds {
		ring.Flush()
	}
}

// throttled reports whether a viewer is behind, and whether this round must
// therefore leave the senders' frames in their rings.
func (l *Loop) throttled() (behind, hold bool) {
	for _, ring := range l.feeds {
		if ring.Behind() {
			behind, hold = true, hold || ring.FarBehind()
		}
	}
	if !behind || hold {
		return behind, hold
	}
	now := sched.Real().Now()
	if now < l.trickleAt {
		return true, true
	}
	l.trickleAt = now.Add(trickleEvery)
	return true, false
}

// urgent reports whether a ring must be read even while the loop is throttled. The
// kernel drops what does not fit, so only a sender with a window can be made to wait.
// A move between two rings blocks one of them, and so must not wait either.
func (l *Loop) urgent(in *inlet) bool { return in.ring.HalfFull() || l.crowd.to != nil }
