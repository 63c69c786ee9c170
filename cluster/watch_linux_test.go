package cluster_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/watch"
)

func startFeed(t testing.TB, c *cluster.Cluster, options watch.Options) watch.Feed {
	t.Helper()
	feed, err := c.Watch(options)
	must(t, err)
	t.Cleanup(func() { must(t, feed.Close()) })
	return feed
}

// readToEnd checks that the frames come in order, and counts them.
func readToEnd(t *testing.T, feed watch.Feed) (read, skipped uint64) {
	t.Helper()
	for number := 0; ; {
		batch, err := feed.Read()
		if errors.Is(err, io.EOF) {
			return read, skipped
		}
		must(t, err)
		for _, s := range batch.Frames {
			if s.Number <= number {
				t.Fatalf("frame %d follows frame %d", s.Number, number)
			}
			number = s.Number
		}
		read, skipped = read+uint64(len(batch.Frames)), skipped+batch.Skipped
	}
}

func TestAStoppedViewerSkipsAndStallsNobody(t *testing.T) {
	t.Parallel()
	config := testenv.Nodes(2)
	config.Topology.NIC = topology.Emu
	c := testenv.Cluster(t, config)
	stopped, brief, sampled := startFeed(t, c, watch.Options{Lossless: true}), startFeed(t, c, watch.Options{Keep: 64}), startFeed(t, c, watch.Options{Most: 1})
	from, to := open(t, c, "n1"), open(t, c, "n2")
	frames := testenv.Frames(from.Info(), to.Info(), 500)
	const sent = 25_000 // more than a ring holds, if they are kept whole
	for range sent / len(frames) {
		testenv.Send(t, from, frames)
		testenv.Expect(t, to, frames)
	}
	settled(t, c)
	// What a viewer has yet to read outlives the cluster.
	must(t, syscall.Kill(c.PID(), syscall.SIGKILL))
	for _, v := range []struct {
		feed        watch.Feed
		least, most uint64
	}{{stopped, 10_000, sent - 1}, {brief, sent, sent}, {sampled, 1, 1000}} {
		if read, skipped := readToEnd(t, v.feed); read+skipped != sent || read < v.least || read > v.most {
			t.Errorf("read %d and skipped %d of %d, want to read %d to %d", read, skipped, sent, v.least, v.most)
		}
	}
	if _, err := brief.Snapshot(); !errors.Is(err, cluster.ErrNotUp) {
		t.Errorf("a snapshot gave %v", err)
	}
}

func TestASnapshotGivesUpOnAStoppedSupervisor(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(2))
	feed := startFeed(t, c, watch.Options{Most: 1})
	cluster.SetSnapshotTimeout(feed, time.Millisecond)
	whileStopped(t, c, func() {
		for range 3 {
			if _, err := feed.Snapshot(); !errors.Is(err, os.ErrDeadlineExceeded) || !strings.Contains(err.Error(), "does not answer") {
				t.Errorf("a snapshot gave %v", err)
			}
		}
	})
	// The reply that was given up on must not stand in for a later one.
	cluster.SetSnapshotTimeout(feed, testenv.Timeout)
	for rules := 1; rules <= 2; rules++ {
		_, err := c.AddRule(faults.Rule{Drop: true})
		must(t, err)
		if snapshot, err := feed.Snapshot(); err != nil || len(snapshot.Rules) != rules {
			t.Errorf("a snapshot of %d rules has %d: %v", rules, len(snapshot.Rules), err)
		}
	}
}

func TestAViewerCannotShrinkItsRing(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(1))
	address, err := control.Locate(c.Name())
	must(t, err)
	_, conn, files, err := control.Op[watch.Options, control.None]("watch").Open(address, watch.Options{Most: 1})
	must(t, err)
	defer conn.Close()
	defer control.CloseAll(files)
	if err := files[0].Truncate(0); !errors.Is(err, syscall.EPERM) {
		t.Errorf("truncating gave %v, and the supervisor would fault on the next frame", err)
	}
}

func TestViewersAreBounded(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(1))
	if _, err := c.Watch(watch.Options{Keep: -1}); err == nil {
		t.Error("a negative Keep was taken")
	}
	var last watch.Feed
	for range 16 {
		last = startFeed(t, c, watch.Options{Most: 1})
	}
	if _, err := c.Watch(watch.Options{Most: 1}); err == nil || !strings.Contains(err.Error(), "16 viewers") {
		t.Errorf("one more gave %v", err)
	}
	must(t, last.Close())
	startFeed(t, c, watch.Options{Most: 1})
}

// BenchmarkSnapshot has every pair of 250 nodes.
func BenchmarkSnapshot(b *testing.B) {
	c := testenv.Cluster(b, testenv.Nodes(250))
	feed := startFeed(b, c, watch.Options{Most: 1, Snapshots: true})
	_, err := c.Ping("", "", time.Minute)
	must(b, err)
	for b.Loop() {
		if snapshot, err := feed.Snapshot(); err != nil || len(snapshot.Pairs) != 250*249 {
			b.Fatal(len(snapshot.Pairs), err)
		}
	}
}
