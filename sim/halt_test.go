package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/via"
)

var n2 = []string{"n2"}

func TestHaltsComeOnTime(t *testing.T) {
	defer goleak.VerifyNone(t)
	var log []string
	result := run(t, sim.Config{
		Faults: []faults.Rule{
			{Pause: n2, At: 15 * time.Second, For: 10 * time.Second},
			{Crash: n2, At: 30 * time.Second, For: 5 * time.Second, Period: 20 * time.Second},
		},
		Timeout: time.Hour,
		Log:     func(_ string, at time.Duration, line string) { log = append(log, fmt.Sprint(at, " ", line)) },
	}, func(n *node.Node) error {
		// n1 waits at the barrier throughout, with nothing on the network: no deadlock.
		for n.Index() == 1 && n.Restarts() < 2 {
			n.Sleep(10 * time.Second)
			n.Logf("life %d", n.Restarts())
		}
		n.Barrier()
		return nil
	})
	if want := []string{"10s life 0", "25s life 0", "45s life 1"}; result.Failure != nil || !slices.Equal(log, want) || result.Elapsed != 55*time.Second {
		t.Errorf("after %v: %v; logged %q, want %q", result.Elapsed, result.Failure, log, want)
	}
}

func TestDeferredCallsOfACrashedProgramHaveNoEffect(t *testing.T) {
	defer goleak.VerifyNone(t)
	config := sim.Config{
		Faults: []faults.Rule{{Crash: n2, At: time.Second, For: time.Second}},
		Log:    func(_ string, _ time.Duration, line string) { t.Error("logged", line) },
	}
	result := run(t, config, func(n *node.Node) error {
		if n.Index() == 0 || n.Restarts() > 0 {
			if n.Stored() != nil {
				return errors.New("a dead program stored something")
			}
			return nil
		}
		defer n.Barrier()
		defer n.Go("late", func() error { return errors.New("a dead program started a task") })
		defer n.Store([]byte("clean exit"))
		defer n.Logf("goodbye")
		defer n.Metric("dead", 1)
		defer func() { panic("a dead program panicked") }()
		n.Parallel("sleeper", 3, func(int) error { n.Sleep(time.Hour); return nil })
		return nil
	})
	if result.Failure != nil || len(result.Metrics) > 0 {
		t.Error(result.Failure, result.Metrics)
	}
}

func TestCrashFreesTheNodesPorts(t *testing.T) {
	config := sim.Config{Faults: []faults.Rule{{Crash: n2, At: time.Millisecond, For: time.Millisecond, Period: 2 * time.Millisecond}}}
	result := run(t, config, func(n *node.Node) error {
		_, err := n.OpenNIC(via.Config{})
		if n.Index() == 1 && n.Restarts() < 300 && err == nil {
			n.Sleep(time.Hour)
		}
		return err
	})
	if result.Failure != nil {
		t.Error(result.Failure)
	}
}

func TestWaitingForAHaltedNode(t *testing.T) {
	waitForEver := func(n *node.Node) error {
		node.NewQueue[int](n).Take(via.Forever)
		return nil
	}
	for _, c := range []struct {
		rule   faults.Rule
		kind   node.Kind
		detail string
	}{
		{faults.Rule{Pause: n2}, node.Timeout, "on n2, which is paused"},
		{faults.Rule{Crash: n2, At: time.Second}, node.Deadlock, "n2 is down"},
		{faults.Rule{Pause: n2, For: time.Second}, node.Deadlock, "on n2, main waits"},
		{faults.Rule{Pause: n2, For: time.Second, Period: 40 * time.Second}, node.Deadlock, "on n2, main waits"},
		{faults.Rule{Crash: n2, For: time.Hour}, node.Timeout, "n2 is down"},
		{faults.Rule{Crash: n2, For: time.Second, Period: 10 * time.Second}, node.Timeout, "on n1, main waits"},
	} {
		failure := run(t, sim.Config{Faults: []faults.Rule{c.rule}}, waitForEver).Failure
		if failure == nil || failure.Kind != c.kind || !strings.Contains(failure.Detail, c.detail) {
			t.Errorf("%s: %v, want %s with %q", c.rule, failure, c.kind, c.detail)
		}
	}
}

func TestRingOfAPausedNodeOverflows(t *testing.T) {
	const sent, ringFrames = 10_000, 8704
	received := 0
	config := sim.Config{Faults: []faults.Rule{{Pause: n2, At: time.Millisecond, For: time.Second}}}
	var infos [2]nic.Info
	result := run(t, config, func(n *node.Node) error {
		device := must.Get(n.OpenDevice())
		infos[n.Index()] = device.Info()
		n.Barrier()
		n.Sleep(2 * time.Millisecond)
		buffer := [][]byte{make([]byte, 100)}
		if n.Index() == 1 {
			for must.Get(device.Receive(buffer)) > 0 {
				received++
			}
			return nil
		}
		for range sent {
			buffer[0] = wire.Begin(buffer[0], &wire.Header{
				Src: wire.Endpoint{Addr: infos[0].Addr, Port: infos[0].Port},
				Dst: wire.Endpoint{Addr: infos[1].Addr, Port: infos[1].Port}, Type: wire.Data,
			}).Seal()
			must.Get(device.Send(buffer))
			n.Sleep(time.Microsecond)
		}
		return nil
	})
	if result.Failure != nil || received != ringFrames || result.Frames.Unplanned != sent-ringFrames {
		t.Errorf("%v; received %d of %+v", result.Failure, received, result.Frames)
	}
}
