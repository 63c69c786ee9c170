package forward

import (
	"slices"

	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/fabric/feed"
	"github.com/vianet/vianet/internal/fabric/observe"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/watch"
)

// Attach has the fabric write to a viewer's ring, until detach is called.
func (l *Loop) Attach(ring *feed.RingWriter, options watch.Options) (detach func()) {
	viewer := &observe.Viewer{Sink: ring, Keep: options.Keep, Counts: options.Snapshots}
	_ = l.do(func(f *fabric.Fabric, _ sched.Time) error {
		f.Observer().Attach(viewer)
		l.feeds = append(l.feeds, ring)
		return nil
	})
	return func() {
		_ = l.do(func(f *fabric.Fabric, _ sched.Time) error {
			f.Observer().Detach(viewer)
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
