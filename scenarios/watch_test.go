package scenarios_test

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/via"
	"github.com/vianet/vianet/watch"
)

// A viewing is what a watcher saw of one run.
type viewing struct {
	frames []trace.Frame
	last   watch.Snapshot
}

// viewer reads nothing until the run is over, so the run must be a small one.
func viewer(seen *[]viewing) scenarios.Watcher {
	return func(_ scenarios.Case, network watch.Network) (func() error, error) {
		feed, err := network.Watch(watch.Options{Snapshots: true})
		return func() error {
			last, err := feed.Snapshot()
			v := viewing{last: last}
			for err = errors.Join(err, feed.Close()); err == nil; {
				var batch watch.Batch
				batch, err = feed.Read()
				for _, s := range batch.Frames {
					s.Hits = slices.Clone(s.Hits)
					v.frames = append(v.frames, s.Frame)
				}
			}
			if *seen = append(*seen, v); errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}, err
	}
}

const watchedFile = `
nodes: 2
faults:
  - {name: slow, from: n2, delay: 200us}
  - {name: cut, from: n1, match: {type: data, seq: 0, attempt: 1}, drop: true}
workload: {name: pingpong, count: 20}
cases: [{name: one}, {name: two}]
`

func TestWatchersSeeEveryRun(t *testing.T) {
	bothDrivers(t, 1, func(t *testing.T, options scenarios.Options) {
		var first, second []viewing
		var judged []string
		options.Watchers = []scenarios.Watcher{viewer(&first), viewer(&second)}
		options.Judged = func(r scenarios.CaseResult) { judged = append(judged, r.Name) }
		cases := runFile(t, watchedFile, options)
		if requireOK(t, cases); len(first) != 2 || len(second) != 2 || !slices.Equal(judged, []string{"one", "two"}) {
			t.Fatalf("%d and %d runs were seen, and %v judged", len(first), len(second), judged)
		}
		for i, v := range slices.Concat(first, second) {
			checkFrames(t, v, cases[i%2])
			checkTables(t, v.last)
		}
	})
}

func checkFrames(t *testing.T, v viewing, r scenarios.CaseResult) {
	t.Helper()
	if ended := r.Frames.Delivered + r.Frames.Dropped; uint64(len(v.frames)) < ended {
		t.Errorf("saw %d of %d frames", len(v.frames), ended)
	}
	lost := 0
	for _, f := range v.frames {
		var want []trace.Hit
		if f.From == "n2" {
			want = []trace.Hit{{Rule: "slow", Action: trace.Delay}}
		} else if f.Fate == trace.Dropped {
			want = []trace.Hit{{Rule: "cut", Action: trace.Drop}}
			lost++
		}
		if !slices.Equal(f.Hits, want) || f.Match.Conn != 1 || f.Number == 0 {
			t.Errorf("saw %+v", f)
		}
	}
	if lost != 1 {
		t.Errorf("saw %d frames lost", lost)
	}
}

func checkTables(t *testing.T, s watch.Snapshot) {
	t.Helper()
	if len(s.Pairs) != 2 || len(s.Connections) != 1 || len(s.Rules) != 2 || len(s.Nodes) != 2 || s.Elapsed <= 0 {
		t.Fatalf("the last snapshot is %+v", s)
	}
	if p := s.Pairs[0]; p.From != 0 || p.To != 1 || p.Lost != 1 || p.Frames != s.Nodes[0].Frames.Delivered+1 {
		t.Errorf("the first pair is %+v, of %+v", p, s.Nodes[0].Frames)
	}
	c := s.Connections[0]
	if c.Level != uint8(via.ReliableDelivery) || c.Resent == 0 || c.Lost != 1 || c.Ports[0] == 0 || c.Ports[1] == 0 ||
		c.Discriminator == "" || c.RoundTrip < 200*time.Microsecond || c.RoundTrip > testenv.Timeout {
		t.Errorf("the connection is %+v", c)
	}
	if seq := s.Rules[1].Rule.Match.Seq; seq == nil || *seq != 0 {
		t.Errorf("the second rule is %v", s.Rules[1].Rule)
	}
}

func TestWatchingKeepsTheDigest(t *testing.T) {
	var seen []viewing
	plain := runFile(t, watchedFile, scenarios.Options{})
	watched := runFile(t, watchedFile, scenarios.Options{Watchers: []scenarios.Watcher{viewer(&seen)}})
	if plain[0].Digest != watched[0].Digest {
		t.Errorf("the digest went from %s to %s", plain[0].Digest, watched[0].Digest)
	}
}

func TestAWatchersErrorEndsTheRun(t *testing.T) {
	bothDrivers(t, 1, func(t *testing.T, options scenarios.Options) {
		var seen []viewing
		refusal := errors.New("no")
		options.Watchers = []scenarios.Watcher{viewer(&seen), func(scenarios.Case, watch.Network) (func() error, error) { return nil, refusal }}
		scenario, err := scenarios.Parse("test.yaml", []byte(watchedFile), scenarios.Overrides{})
		testenv.Must(t, err)
		if _, err := scenario.Run(t.Context(), options); !errors.Is(err, refusal) || len(seen) != 1 {
			t.Errorf("got %v, and %d watchers were ended", err, len(seen))
		}
	})
}
