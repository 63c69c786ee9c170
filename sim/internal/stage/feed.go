package stage

import (
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/fabric/feed"
	"github.com/vianet/vianet/internal/fabric/observe"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/watch"
)

// backlog is how many bytes of records may wait for a viewer. Past it, a
// lossless feed holds the run before its next step, and any other skips.
const backlog = 16 * feed.Chunk

// Watch starts a feed.
func (s *Stage) Watch(options watch.Options) (watch.Feed, error) {
	if err := feed.Check(options); err != nil {
		return nil, err
	}
	f := &simFeed{stage: s, options: options, sampler: feed.NewSampler(options.Most)}
	f.viewer = observe.Viewer{Sink: f, Keep: options.Keep, Counts: options.Snapshots}
	f.Reader = feed.NewReader(f, s.layout.Hosts, time.Unix(0, 0))
	err := s.visit(func() error {
		s.fabric.Observer().Attach(&f.viewer)
		s.feeds, f.ended = append(s.feeds, f), s.finished
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

type simFeed struct {
	*feed.Reader
	stage   *Stage
	options watch.Options
	viewer  observe.Viewer

	mu      sync.Mutex // taken after the stage's
	sampler feed.Sampler
	records []byte
	skipped uint64
	ended   bool
}

func (f *simFeed) Wants(_ sched.Time, notable bool) bool {
	var now sched.Time
	if f.options.Most != 0 {
		now = sched.Real().Now() // a viewer's seconds are real ones
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if (f.options.Lossless || len(f.records) < backlog) && f.sampler.Takes(now, notable) {
		return true
	}
	f.skipped++
	return false
}

func (f *simFeed) Put(head, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.records = append(append(f.records, head...), data...); len(f.records) >= feed.Chunk {
		f.Wake()
	}
	if f.options.Lossless && len(f.records) >= backlog {
		f.stage.attention.Store(true)
	}
}

// behind reports whether the run must wait for the viewer.
func (f *simFeed) behind() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.options.Lossless && len(f.records) >= backlog
}

func (f *simFeed) Take(b []byte) (more []byte, skipped uint64, ended bool) {
	f.mu.Lock()
	more, skipped, ended = append(b, f.records...), f.skipped, f.ended
	f.records, f.skipped = f.records[:0], 0
	f.mu.Unlock()
	if len(more) >= backlog {
		f.stage.stir()
	}
	return more, skipped, ended
}

func (f *simFeed) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.Wake()
}

func (f *simFeed) Snapshot() (watch.Snapshot, error) {
	s := f.stage
	snapshot := watch.Snapshot{Status: feed.Describe(s.layout)}
	snapshot.Seed = s.seed
	err := s.visit(func() error {
		feed.Snap(&snapshot, s.fabric, s.now)
		return nil
	})
	return snapshot, err
}

func (f *simFeed) Close() error {
	s := f.stage
	_ = s.visit(func() error { // once the run is over, there is nothing to undo
		if i := slices.Index(s.feeds, f); i >= 0 {
			s.feeds = slices.Delete(s.feeds, i, i+1)
			s.fabric.Observer().Detach(&f.viewer)
		}
		return nil
	})
	f.end()
	return nil
}
