package top

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// A slowNetwork takes a tenth of a second over each snapshot. It is its own feed.
type slowNetwork struct {
	watch.Network
	start time.Time
	asked []time.Duration
}

func (n *slowNetwork) Watch(watch.Options) (watch.Feed, error) { return n, nil }
func (n *slowNetwork) Read() (watch.Batch, error)              { return watch.Batch{}, io.EOF }
func (n *slowNetwork) Close() error                            { return nil }

func (n *slowNetwork) Snapshot() (watch.Snapshot, error) {
	n.asked = append(n.asked, time.Since(n.start))
	time.Sleep(100 * time.Millisecond)
	s := allToAll(2, 0, 0)
	s.Elapsed = time.Since(n.start)
	return s, nil
}

func TestLinesKeepTheirIntervalOnASlowNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &slowNetwork{start: time.Now()}
		testenv.Must(t, Printer{Out: io.Discard, Every: time.Second, Count: 2}.Print(t.Context(), network))
		if want := []time.Duration{0, time.Second, 2 * time.Second}; !slices.Equal(network.asked, want) {
			t.Errorf("it looked at %v, want %v", network.asked, want)
		}
	})
}

func TestALineGivesEveryCauseOfLoss(t *testing.T) {
	var out strings.Builder
	var s stats
	later := allToAll(2, 0, 1)
	later.Frames = trace.Counters{Dropped: 1, Overflowed: 2, Unplanned: 3, Unroutable: 4, Oversized: 5}
	for _, snapshot := range []watch.Snapshot{allToAll(2, 0, 0), later} {
		testenv.Must(t, Printer{Out: &out}.write(&s, sample{snapshot: snapshot}))
	}
	if !strings.HasSuffix(strings.Join(strings.Fields(out.String()), " "), " 15 1 2 3 0 0 [4 no route] [5 over MTU]") {
		t.Error(out.String())
	}
}

// A failingNetwork answers only the first snapshot.
type failingNetwork struct {
	slowNetwork
	err error
}

func (n *failingNetwork) Watch(watch.Options) (watch.Feed, error) { return n, nil }

func (n *failingNetwork) Snapshot() (watch.Snapshot, error) {
	if len(n.asked) > 0 {
		return watch.Snapshot{}, n.err
	}
	return n.slowNetwork.Snapshot()
}

func TestASilentNetworkHasNotGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for cause, want := range map[error]error{io.EOF: ErrGone, os.ErrDeadlineExceeded: os.ErrDeadlineExceeded} {
			err := Printer{Out: io.Discard, Every: time.Second}.Print(t.Context(), &failingNetwork{err: cause})
			if !errors.Is(err, want) {
				t.Errorf("after %v: got %v, want %v", cause, err, want)
			}
		}
	})
}

func TestAWatchedRunThatIsStuckSaysSo(t *testing.T) {
	outside := make(chan struct{})
	defer close(outside)
	s, err := scenarios.Load("multivisend", scenarios.Overrides{Case: "clean"})
	testenv.Must(t, err)
	result, err := s.Run(t.Context(), scenarios.Options{
		Program:  func(*node.Node) error { <-outside; return nil },
		Watchers: []scenarios.Watcher{Printer{Out: io.Discard, Every: time.Hour}.Watch},
	})
	testenv.Must(t, err)
	if failure := result.Cases[0].Failure; failure == nil || failure.Kind != node.Stuck {
		t.Errorf("got %v", failure)
	}
}
