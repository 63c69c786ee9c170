package top

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/watch"
)

const (
	// sampleEvery is how often the screen gets a sample.
	sampleEvery = 250 * time.Millisecond
	// maxQueuedEdits is how many keys may wait for the network to take their rules.
	maxQueuedEdits = 16
)

// screenFeed asks for 2000 frames a second, and enough bytes of each for its headers or a whole handshake frame.
var screenFeed = watch.Options{Keep: 640, Most: 2000, Snapshots: true}

// A samplePolicy returns how long to wait before the next snapshot, given how long the last one took.
type samplePolicy func(took time.Duration) time.Duration

// fixedInterval keeps to an interval, whatever that costs the network.
func fixedInterval(every time.Duration) samplePolicy {
	return func(took time.Duration) time.Duration { return every - took }
}

// adaptiveInterval samples a large network less often, so that snapshots take a small part of its time.
func adaptiveInterval(every time.Duration) samplePolicy {
	const restRatio, longestRest = 25, 2 * time.Second
	return func(took time.Duration) time.Duration { return max(every, min(restRatio*took, longestRest)) }
}

// A sample is a snapshot, with the frames that came since the last sample.
type sample struct {
	snapshot watch.Snapshot
	// atLeast is a lower bound on the time since the last snapshot. stats.add uses it to detect a new run.
	atLeast time.Duration
	frames  frameLog
	// notice is the outcome of the edit that prompted the sample, if any.
	notice notice
}

// A source reads one network and changes its rules, so that the screen never waits for it.
type source struct {
	network watch.Network
	feed    watch.Feed
	edits   chan edit
	// drained is closed once the last frame has been read.
	drained chan struct{}

	mu     sync.Mutex
	frames frameLog

	// Only the goroutine that calls follow uses the remaining fields.
	latest watch.Snapshot
	// answered is when the latest snapshot came, and took is how long it took.
	answered time.Time
	took     time.Duration
	// edited is whether any rule was changed, and added has the names of those that are new.
	edited bool
	added  map[string]bool
}

// open returns a source and its first sample, which is the baseline for rates.
func open(network watch.Network, options watch.Options) (*source, sample, error) {
	feed, err := network.Watch(options)
	if err != nil {
		return nil, sample{}, err
	}
	s := &source{network: network, feed: feed, edits: make(chan edit, maxQueuedEdits), drained: make(chan struct{}), added: map[string]bool{}}
	go s.read()
	first, err := s.sample()
	if err != nil {
		_, _ = s.close() // the first error says more
	}
	return s, first, err
}

// read ends on any error, since a network that has gone fails the next snapshot too.
func (s *source) read() {
	defer close(s.drained)
	for {
		batch, err := s.feed.Read()
		if err != nil {
			return
		}
		s.mu.Lock()
		s.frames.add(batch)
		s.mu.Unlock()
	}
}

// close ends the feed, and returns the frames that no sample has had.
func (s *source) close() (frameLog, error) {
	err := s.feed.Close()
	<-s.drained
	return s.newFrames(), err
}

func (s *source) newFrames() frameLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	frames := s.frames
	s.frames.entries = nil
	return frames
}

func (s *source) sample() (sample, error) {
	var atLeast time.Duration
	asked := time.Now()
	if _, virtual := s.network.(watch.Pacer); !virtual && !s.answered.IsZero() {
		atLeast = asked.Sub(s.answered)
	}
	snapshot, err := s.feed.Snapshot()
	if err != nil {
		return sample{}, err
	}
	s.latest, s.answered = snapshot, time.Now()
	s.took = s.answered.Sub(asked)
	maps.DeleteFunc(s.added, func(name string, _ bool) bool {
		return !slices.ContainsFunc(snapshot.Rules, func(rule faults.Status) bool { return rule.Name == name })
	})
	return sample{snapshot: snapshot, atLeast: atLeast, frames: s.newFrames()}, nil
}

// follow sends a sample at intervals, and after each edit. It returns an error if
// the network goes before the context ends.
func (s *source) follow(ctx context.Context, rest samplePolicy, send func(sample)) error {
	for ctx.Err() == nil {
		var notice notice
		select {
		case <-ctx.Done():
			return nil
		case change := <-s.edits:
			notice = s.apply(change)
		case <-time.After(rest(s.took)):
		}
		next, err := s.sample()
		if err != nil {
			return err
		}
		next.notice = notice
		send(next)
	}
	return nil
}

// timedOut reports whether follow ended on a network that is still there, but silent.
func timedOut(readErr error) bool { return errors.Is(readErr, os.ErrDeadlineExceeded) }

func (s *source) apply(change edit) notice {
	e := editor{network: s.network, rules: s.latest.Rules}
	words, err := change(&e)
	for _, name := range e.removed {
		s.edited = true
		delete(s.added, name)
	}
	for _, name := range e.added {
		s.edited, s.added[name] = true, true
	}
	if err != nil {
		return notice{words: err.Error(), bad: true}
	}
	return notice{words: words}
}

// addedRules returns the names of the rules that the user added and that are still in force.
func (s *source) addedRules() []string { return slices.Sorted(maps.Keys(s.added)) }

// followRun is follow for the length of a run. Done sends the last sample, and closes the source.
func (s *source) followRun(rest samplePolicy, send func(sample)) (done func() error) {
	ctx, stop := context.WithCancel(context.Background())
	var following sync.WaitGroup
	// If the network goes, or a simulation is stuck, the run's own result says so better.
	following.Go(func() { _ = s.follow(ctx, rest, send) })
	return func() error {
		stop()
		following.Wait()
		next, readErr := s.sample()
		frames, err := s.close()
		next.frames.take(frames)
		if readErr == nil {
			send(next)
		}
		return err
	}
}
