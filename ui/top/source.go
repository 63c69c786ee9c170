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
	// sampleEvery is how often the screen gets news.
	sampleEvery = 250 * time.Millisecond
	// waitingEdits is how many keys may wait for the network to take their rules.
	waitingEdits = 16
)

// screenFeed is far more frames than anyone can read, and enough of each for its headers or a whole handshake.
var screenFeed = watch.Options{Keep: 640, Most: 2000, Snapshots: true}

// A rhythm says how long to rest after a snapshot that took so long.
type rhythm func(took time.Duration) time.Duration

// steadily keeps to an interval, whatever that costs the network.
func steadily(every time.Duration) rhythm {
	return func(took time.Duration) time.Duration { return every - took }
}

// gently samples a large network more seldom, so that snapshots take a small part of its time.
func gently(every time.Duration) rhythm {
	const restRatio, longestRest = 25, 2 * time.Second
	return func(took time.Duration) time.Duration { return max(every, min(restRatio*took, longestRest)) }
}

// A sample is the news since the last one.
type sample struct {
	snapshot watch.Snapshot
	// atLeast is how long the network's clock has surely run since the last snapshot.
	atLeast time.Duration
	frames  frameLog
	// said is what came of the edit before it, if there was one.
	said notice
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

	// The rest belongs to whoever calls follow.
	latest watch.Snapshot
	// answered is when the latest came, and took is how long it was waited for.
	answered time.Time
	took     time.Duration
	// edited is whether any rule was changed, and added has the names of those that are new.
	edited bool
	added  map[string]bool
}

// open returns a source and its first sample, from which the rest count.
func open(network watch.Network, options watch.Options) (*source, sample, error) {
	feed, err := network.Watch(options)
	if err != nil {
		return nil, sample{}, err
	}
	s := &source{network: network, feed: feed, edits: make(chan edit, waitingEdits), drained: make(chan struct{}), added: map[string]bool{}}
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
func (s *source) follow(ctx context.Context, rest rhythm, send func(sample)) error {
	for ctx.Err() == nil {
		var said notice
		select {
		case <-ctx.Done():
			return nil
		case change := <-s.edits:
			said = s.apply(change)
		case <-time.After(rest(s.took)):
		}
		news, err := s.sample()
		if err != nil {
			return err
		}
		news.said = said
		send(news)
	}
	return nil
}

// unanswered reports whether follow ended on a network that is still there, but silent.
func unanswered(lost error) bool { return errors.Is(lost, os.ErrDeadlineExceeded) }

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

// standing returns the rules that edits added, and that have not been seen to go.
func (s *source) standing() []string { return slices.Sorted(maps.Keys(s.added)) }

// followRun is follow for the length of a run. Done sends the last sample, and closes the source.
func (s *source) followRun(rest rhythm, send func(sample)) (done func() error) {
	ctx, stop := context.WithCancel(context.Background())
	var following sync.WaitGroup
	// If the network goes, or a simulation is stuck, the run's own result says so better.
	following.Go(func() { _ = s.follow(ctx, rest, send) })
	return func() error {
		stop()
		following.Wait()
		news, lost := s.sample()
		frames, err := s.close()
		if news.frames.take(frames); lost == nil {
			send(news)
		}
		return err
	}
}
