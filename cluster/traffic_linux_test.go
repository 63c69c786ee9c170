package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/vi/wire"
)

func TestBurstFitsEveryRingOnItsWay(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		for _, mtu := range []int{1500, 9000} {
			config := nodes(2)
			config.Topology.Link.MTU = mtu
			c := testenv.Cluster(t, config)
			from, to := open(t, c, "n1"), open(t, c, "n2")
			burst := testenv.Frames(from.Info(), to.Info(), 8192)
			whileStopped(t, c, func() { testenv.Send(t, from, burst) })
			if frames := settled(t, c).Frames; frames.Delivered != 8192 || frames.Unplanned != 0 {
				t.Fatalf("MTU %d: %+v", mtu, frames)
			}
			testenv.Expect(t, to, burst)
		}
	})
}

func TestFloodIsCountedAndHarmsNoOtherNode(t *testing.T) {
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(3))
	flooder, quiet, to := open(t, c, "n1"), open(t, c, "n2"), open(t, c, "n3")
	sink := open(t, c, "n3")
	const flood = 12000
	few := testenv.Frames(quiet.Info(), to.Info(), 10)
	whileStopped(t, c, func() {
		testenv.Send(t, flooder, testenv.Frames(flooder.Info(), sink.Info(), flood))
		testenv.Send(t, quiet, few)
	})
	status := settled(t, c)
	testenv.Expect(t, to, few)
	lost := uint64(flood - len(testenv.Receive(t, sink, 0)))
	if lost == 0 || status.Frames.Unplanned != lost || status.Nodes[0].Frames.Unplanned != lost {
		t.Errorf("%d frames were lost: %+v", lost, status)
	}
}

func TestNodesTakeTurns(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(3))
		flooder, quiet, to := open(t, c, "n1"), open(t, c, "n2"), open(t, c, "n3")
		whileStopped(t, c, func() {
			testenv.Send(t, flooder, testenv.Frames(flooder.Info(), to.Info(), 4000))
			testenv.Send(t, quiet, testenv.Frames(quiet.Info(), to.Info(), 1))
		})
		for place, frame := range testenv.Receive(t, to, 4001) {
			if wire.Frame(frame).Src().Addr == quiet.Info().Addr && place > 100 {
				t.Errorf("the quiet node's frame waited for %d of the flood", place)
			}
		}
	})
}

func TestStalledReceiverLosesOnlyItsOwnAndIsCounted(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(2))
		from, stalled, awake := open(t, c, "n1"), open(t, c, "n2"), open(t, c, "n2")
		burst := testenv.Frames(from.Info(), stalled.Info(), 6000)
		for range 2 {
			testenv.Send(t, from, burst)
			must(t, c.Settle(t.Context()))
		}
		few := testenv.Frames(from.Info(), awake.Info(), 10)
		testenv.Send(t, from, few)
		testenv.Expect(t, awake, few)
		lost := uint64(2*len(burst) - len(testenv.Receive(t, stalled, 0)))
		must(t, stalled.Close()) // its count must outlive it
		if status := settled(t, c); lost == 0 || status.Nodes[1].Frames.Unplanned != lost {
			t.Errorf("%d frames were lost: %+v", lost, status)
		}
		must(t, c.Begin(2, nil))
		if frames := settled(t, c).Frames; frames.Sent+frames.Unplanned != 0 {
			t.Errorf("a new run starts with %+v", frames)
		}
	})
}

func TestFramesThatAVethRefusesAreCounted(t *testing.T) {
	t.Parallel()
	testenv.Programs(t, "ip")
	c := testenv.Cluster(t, testenv.Nodes(3))
	shell(t, c, "n1", "ip link set eth0 mtu 3000")
	shell(t, c, "n3", "ip link set eth0 down")
	from, to, unplugged := open(t, c, "n1"), open(t, c, "n2"), open(t, c, "n3")
	oversized := from.Info()
	oversized.MTU = 3000
	testenv.Send(t, from, testenv.Frames(oversized, to.Info(), 3))
	testenv.Send(t, from, testenv.Frames(from.Info(), unplugged.Info(), 5))
	few := testenv.Frames(from.Info(), to.Info(), 2)
	testenv.Send(t, from, few)
	testenv.Expect(t, to, few)
	if status := settled(t, c); status.Frames.Unplanned != 8 || status.Nodes[0].Frames.Unplanned != 3 {
		t.Errorf("want 3 lost at n1 and 5 at n3: %+v", status)
	}
}

func TestFramesToOwnNodeComeBackOnce(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(1))
		from, to := open(t, c, "n1"), open(t, c, "n1")
		frames := testenv.Frames(from.Info(), to.Info(), 100)
		testenv.Send(t, from, frames)
		settled(t, c)
		testenv.Expect(t, to, frames)
		testenv.Expect(t, from, nil)
	})
}

func TestDelayIsNeverEarly(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		const delay = 300 * time.Microsecond
		config := nodes(2)
		config.Faults = []faults.Rule{{Name: "slow", Delay: new(delay)}}
		c := testenv.Cluster(t, config)
		from, to := open(t, c, "n1"), open(t, c, "n2")
		for _, frame := range testenv.Frames(from.Info(), to.Info(), 100) {
			sent := time.Now()
			testenv.Send(t, from, [][]byte{frame})
			testenv.Receive(t, to, 1)
			if took := time.Since(sent); took < delay {
				t.Fatalf("a frame came after %v", took)
			}
		}
	})
}

func TestSettleWaitsForHeldFrames(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(2))
		from, to := open(t, c, "n1"), open(t, c, "n2")
		rule, err := c.AddRule(faults.Rule{Delay: new(10 * time.Minute)})
		must(t, err)
		frames := testenv.Frames(from.Info(), to.Info(), 500)
		testenv.Send(t, from, frames)
		brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := c.Settle(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Settle returned %v while frames were held", err)
		}
		must(t, c.RemoveRule(rule))
		settled(t, c)
		if got := testenv.Receive(t, to, 0); len(got) != len(frames) {
			t.Errorf("%d of %d frames had come when Settle returned", len(got), len(frames))
		}
	})
}

func TestRuleChangesAndSettleReturnUnderLoad(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, nodes func(int) cluster.Config) {
		c := testenv.Cluster(t, nodes(2))
		from, to := open(t, c, "n1"), open(t, c, "n2")
		ctx, stop := context.WithTimeout(t.Context(), testenv.Timeout)
		var flood sync.WaitGroup
		defer flood.Wait()
		defer stop()
		flood.Go(func() {
			for frames := testenv.Frames(from.Info(), to.Info(), 64); ctx.Err() == nil; {
				_, _ = from.Send(frames)
			}
		})
		testenv.Eventually(t, "the flood has begun", func() bool { return settled(t, c).Frames.Sent > 0 })
		for range 5 {
			rule, err := c.AddRule(faults.Rule{Delay: new(time.Millisecond)})
			must(t, err)
			must(t, c.Settle(ctx))
			must(t, c.RemoveRule(rule))
		}
		if ctx.Err() != nil {
			t.Error("the flood ended first")
		}
	})
}

// This and the next are not parallel: they keep the kernel's lock on network settings from other tests.
func TestAllPairsOfManyNodesAnswerAndThenAllIsIdle(t *testing.T) {
	c := testenv.Cluster(t, testenv.Nodes(250))
	answerAll(t, c, "", 250*249)
	status := settled(t, c)
	if status.Frames.Unplanned != 0 {
		t.Errorf("%+v", status.Frames)
	}
	// Rings are still being freed at first.
	awaitIdle(t, c, 300*time.Millisecond)
	if after := settled(t, c).Frames; after != status.Frames {
		t.Errorf("idle nodes sent frames: %+v, then %+v", status.Frames, after)
	}
}

func TestThousandNodesCarryTraffic(t *testing.T) {
	testenv.Programs(t, "ping")
	c := testenv.Cluster(t, testenv.Nodes(1000))
	answerAll(t, c, "n1000", 999)
	shell(t, c, "n1", "ping -c1 -w20 n1000")
}

func answerAll(t *testing.T, c *cluster.Cluster, from string, pairs int) {
	t.Helper()
	echoes, err := c.Ping(from, "", testenv.Timeout)
	must(t, err)
	answered := map[string]bool{}
	for _, echo := range echoes {
		if echo.Answered && echo.From != echo.To {
			answered[fmt.Sprint(echo.From, " ", echo.To)] = true
		}
	}
	if len(answered) != pairs || len(echoes) != pairs {
		t.Errorf("%d of %d pairs answered, want %d", len(answered), len(echoes), pairs)
	}
}

func awaitIdle(t *testing.T, c *cluster.Cluster, span time.Duration) {
	t.Helper()
	testenv.Eventually(t, "the supervisor uses under 1% of a core", func() bool {
		before := processorTime(t, c.PID())
		time.Sleep(span)
		return processorTime(t, c.PID())-before < span/100
	})
}

func processorTime(t *testing.T, pid int) time.Duration {
	t.Helper()
	const scheduledClock = 2 // as clock_getcpuclockid(3) builds it
	var now unix.Timespec
	must(t, unix.ClockGettime(int32(^pid<<3|scheduledClock), &now))
	return time.Duration(now.Nano())
}
