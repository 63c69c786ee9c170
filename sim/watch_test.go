package sim_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/via"
	"github.com/vianet/vianet/watch"
)

// A show is a run that starts paused. Its tests run in a bubble, where even the
// real clock is a fake one.
type show struct {
	watch.Network
	watch.Pacer
	watch.Feed
	cancel func()
	over   chan struct{}
	result sim.Result
	err    error
}

func startShow(t *testing.T, options watch.Options, program node.Program) *show {
	ctx, cancel := context.WithCancel(t.Context())
	s := &show{cancel: cancel, over: make(chan struct{})}
	config := sim.Config{Topology: topology.Config{Nodes: topology.Numbered(2)}}
	config.Watch = func(network watch.Network) (func() error, error) {
		s.Network, s.Pacer, s.Feed = network, network.(watch.Pacer), must.Get(network.Watch(options))
		s.SetPace(0)
		return func() error {
			_, err := s.Snapshot()
			return err
		}, nil
	}
	go func() {
		defer close(s.over)
		s.result, s.err = sim.RunContext(ctx, config, program)
	}()
	synctest.Wait()
	t.Cleanup(func() { cancel(); <-s.over })
	return s
}

func (s *show) now() watch.Snapshot {
	synctest.Wait()
	return must.Get(s.Snapshot())
}

// flood sends so many messages from n1 to n2.
func flood(count int) node.Program {
	return func(n *node.Node) error {
		nic := must.Get(n.OpenNIC(via.Config{}))
		vi := must.Get(nic.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil))
		must.Get(0, vi.ConnectPeer("", via.Address{Host: n.Hosts()[1-n.Index()].Addr}, time.Second))
		must.Get(vi.PeerWait())
		for range count * (1 - n.Index()) {
			must.Get(0, vi.PostSend(&via.Descriptor{}))
			must.Get(vi.SendWait(via.Forever))
		}
		n.Sleep(10 * time.Second)
		return nil
	}
}

func TestAPausedRunIsNotStuckAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startShow(t, watch.Options{}, flood(1))
		s.Step()
		before := s.now()
		time.Sleep(time.Minute)
		if after := s.now(); after.Frames != before.Frames || after.Elapsed != before.Elapsed {
			t.Errorf("it went from %+v to %+v", before, after)
		}
		s.cancel()
		if <-s.over; !errors.Is(s.err, context.Canceled) {
			t.Errorf("it ended with %v, %v", s.err, s.result.Failure)
		}
		if _, err := s.Snapshot(); err == nil {
			t.Error("a run that is over gave a snapshot")
		}
	})
}

func TestStepEndsOneFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startShow(t, watch.Options{}, flood(20))
		if first := s.now(); first.Frames.Sent != 0 {
			t.Errorf("it began with %+v", first.Frames)
		}
		for range 8 { // past the handshake, in which two frames cross
			s.Step()
		}
		for before := s.now().Frames.Delivered; before < 16; before++ {
			if s.Step(); s.now().Frames.Delivered != before+1 {
				t.Fatalf("a step went from %d frames to %+v", before, s.now().Frames)
			}
		}
	})
}

func TestPaceTiesVirtualTimeToReal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startShow(t, watch.Options{}, flood(1))
		s.SetPace(100 * time.Millisecond)
		time.Sleep(25 * time.Second)
		if got := s.now().Elapsed.Round(time.Millisecond); got != 2500*time.Millisecond {
			t.Errorf("%v have passed", got)
		}
		s.SetPace(-1)
		<-s.over
		if plain := run(t, sim.Config{}, flood(1)); s.err != nil || s.result.Digest != plain.Digest {
			t.Errorf("got %v and digest %s, want %s", s.err, s.result.Digest, plain.Digest)
		}
	})
}

func TestAViewersRulesCountFromThePresent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startShow(t, watch.Options{}, flood(1))
		s.SetPace(time.Second)
		time.Sleep(2500 * time.Millisecond)
		s.SetPace(0)
		name := must.Get(s.AddRule(faults.Rule{Pause: []string{"n1", "n2"}, For: 20 * time.Second}))
		if rules := s.now().Rules; len(rules) != 1 || rules[0].Name != name || s.RemoveRule("other") == nil {
			t.Errorf("the rules are %+v", rules)
		}
		s.SetPace(-1)
		if <-s.over; s.result.Elapsed.Round(100*time.Millisecond) != 22500*time.Millisecond {
			t.Errorf("it ended after %v: %v, %v", s.result.Elapsed, s.err, s.result.Failure)
		}
	})
}

// It takes the race detector to fail this.
func TestAViewerMayActWhileTheRunStarts(t *testing.T) {
	for range 20 {
		var viewer sync.WaitGroup
		run(t, sim.Config{Watch: func(network watch.Network) (func() error, error) {
			acting := make(chan struct{})
			viewer.Go(func() {
				close(acting)
				for range 100 { // both fail once the run is over
					_, _ = network.AddRule(faults.Rule{Name: "nap", Drop: true, At: time.Hour})
					_ = network.RemoveRule("nap")
				}
			})
			<-acting
			return func() error { return nil }, nil
		}}, func(*node.Node) error { return nil })
		viewer.Wait()
	}
}

func TestASlowViewerSkipsUnlessLossless(t *testing.T) {
	const frames = 40_000 // more than a feed holds
	for _, lossless := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := startShow(t, watch.Options{Lossless: lossless}, flood(frames))
			s.SetPace(-1)
			time.Sleep(time.Minute)
			var read, skipped uint64
			for batch, err := s.Read(); !errors.Is(err, io.EOF); batch, err = s.Read() {
				read, skipped = read+uint64(len(batch.Frames)), skipped+batch.Skipped
			}
			<-s.over
			if s.err != nil || s.result.Failure != nil || (skipped == 0) != lossless || read+skipped != s.result.Frames.Delivered {
				t.Errorf("lossless %v: read %d and skipped %d of %+v: %v, %v", lossless, read, skipped, s.result.Frames, s.err, s.result.Failure)
			}
		})
	}
}
