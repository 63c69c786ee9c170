package sim_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/via"
)

func TestStuckTaskIsNamedWithItsStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outside := make(chan struct{})
		defer close(outside)
		failure := run(t, sim.Config{}, func(n *node.Node) error {
			if n.Index() == 1 {
				n.Go("reader", func() error { <-outside; return nil })
			}
			return nil
		}).Failure
		if failure == nil || failure.Kind != node.Stuck || failure.Node != "n2" ||
			!strings.HasPrefix(failure.Detail, "reader ") || !strings.Contains(failure.Detail, "watchdog_test.go") {
			t.Errorf("got %v", failure)
		}
	})
}

func TestAStuckRunKeepsItsTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := sim.Config{Trace: trace.Full, Faults: []faults.Rule{{Match: faults.Match{Type: faults.Data}, Drop: true}}}
		result := run(t, config, func(n *node.Node) error {
			vi := connected(n, via.Config{})
			if n.Index() == 0 {
				must.Do(vi.PostSend(&via.Descriptor{}))
				n.Sleep(10 * time.Microsecond)
				time.Sleep(time.Minute)
				return vi.PostSend(&via.Descriptor{}) // after the run was given up
			}
			return nil
		})
		time.Sleep(time.Hour)
		dropped := func(f trace.Frame) bool { return f.Fate == trace.Dropped }
		if result.Failure.Kind != node.Stuck || result.Elapsed == 0 || result.Frames.Dropped != 1 || result.Rules[0].Applied != 1 ||
			len(result.Trace.Faults) != 1 || !slices.ContainsFunc(result.Trace.Frames, dropped) {
			t.Errorf("got %+v, with %+v", result, result.Trace)
		}
	})
}

func TestASlowReaderOfTheLogIsWaitedForUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := sim.Config{
			Topology: topology.Config{Nodes: topology.Numbered(1)},
			Log:      func(string, time.Duration, string) { time.Sleep(time.Minute) },
		}
		program := func(n *node.Node) error { n.Logf("hello"); return nil }
		if failure := must.Get(sim.Run(config, program)).Failure; failure != nil {
			t.Error(failure)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if _, err := sim.RunContext(ctx, config, program); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 3*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		time.Sleep(time.Minute)
	})
}
