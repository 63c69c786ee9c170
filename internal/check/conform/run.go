package conform

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

const (
	// liveClusters serve each lane, since much of a live test is waiting for the kernel.
	liveClusters = 5
	// testTimeout leaves a check the time to give up first, and say what it waited for.
	testTimeout = 3 * patience
)

// Options say how to run the suite. The zero value simulates all of it on a clean link.
type Options struct {
	// Pattern is a regular expression that selects tests by name.
	Pattern string
	// Live needs a program that has called cluster.Init and node.Init.
	Live bool
	NIC  topology.NICKind
	// Loss is the chance that a frame between the nodes is dropped.
	Loss units.Chance
	Seed uint64
}

// Run runs the suite. A test that fails is part of the result, not an error.
func Run(ctx context.Context, options Options) (Result, error) { return standard.run(ctx, options) }

func (s suite) run(ctx context.Context, options Options) (Result, error) {
	tests, err := s.matching(options.Pattern)
	if err != nil {
		return Result{}, err
	}
	if kinds := topology.NICKinds(); options.NIC != "" && !slices.Contains(kinds, options.NIC) {
		return Result{}, fmt.Errorf("%s is not a kind of NIC\n  hint: use one of %q", text.Quote(string(options.NIC)), kinds)
	}
	workers := runtime.GOMAXPROCS(0)
	if options.Live {
		workers = liveClusters
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &runner{program: s.program, options: options, tests: tests, results: make([]TestResult, len(tests))}
	var running sync.WaitGroup
	for _, lane := range r.lanes() {
		for range min(workers, len(lane)) {
			running.Go(func() {
				if err := r.work(ctx, lane); err != nil {
					stop(err)
				}
			})
		}
	}
	running.Wait()
	if err := context.Cause(ctx); err != nil {
		return Result{}, err
	}
	return summarise(options, r.results), nil
}

func (s suite) matching(pattern string) ([]test, error) {
	selected, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s is not a regular expression: %s", text.Quote(pattern), text.Printable(err.Error()))
	}
	tests := slices.DeleteFunc(slices.Clone(s.tests), func(t test) bool { return !selected.MatchString(t.name) })
	if len(tests) == 0 {
		return nil, fmt.Errorf("no test matches %s\n  hint: tests have names such as %s", text.Quote(pattern), s.tests[0].name)
	}
	return tests, nil
}

// runner deals the tests of one run out to its workers.
type runner struct {
	program string
	options Options
	tests   []test
	results []TestResult
}

// lanes returns the places of the tests, in two closed channels. Live, those that
// wait for a provider to give its peer up have the second, and hold up no others.
func (r *runner) lanes() [2]chan int {
	busy, waiting := make(chan int, len(r.tests)), make(chan int, len(r.tests))
	defer close(busy)
	defer close(waiting)
	for i, t := range r.tests {
		if r.options.Live && t.config.PeerTimeout > 0 {
			waiting <- i
		} else {
			busy <- i
		}
	}
	return [2]chan int{busy, waiting}
}

// work runs the tests of a lane until none is left. Live, they share one cluster.
func (r *runner) work(ctx context.Context, lane <-chan int) (err error) {
	var live *cluster.Cluster
	if r.options.Live {
		if live, err = cluster.Start(cluster.Config{Topology: r.topology()}); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, live.Down()) }()
	}
	for i := range lane {
		if ctx.Err() != nil {
			break
		}
		if r.results[i], err = r.runTest(ctx, r.tests[i], live); err != nil {
			return fmt.Errorf("%s: %w", r.tests[i].name, err)
		}
	}
	return nil
}

func (r *runner) topology() topology.Config {
	return topology.Config{Nodes: topology.Numbered(2), NIC: r.options.NIC}
}

// runTest simulates the test unless it is given a cluster.
func (r *runner) runTest(ctx context.Context, t test, live *cluster.Cluster) (TestResult, error) {
	result := TestResult{Name: t.name}
	var rules []faults.Rule
	switch {
	case r.options.Loss == 0:
	case t.level == via.Unreliable:
		result.Note = cleanLinkNote
	default:
		rules = []faults.Rule{{Name: "loss", Between: []string{"n1", "n2"}, Loss: &faults.Loss{Rate: r.options.Loss}}}
	}
	// Tests begin with the same frames, so one seed would lose the same ones in all.
	seed := mix.String(r.options.Seed, t.name)
	var logged strings.Builder
	log := func(_ string, _ time.Duration, line string) { fmt.Fprintln(&logged, line) }

	var report node.Report
	var frames sim.Counters
	if live == nil {
		run, err := sim.Run(sim.Config{Topology: r.topology(), Faults: rules, Seed: seed, Timeout: testTimeout, Log: log}, t.program(true))
		if err != nil {
			return result, err
		}
		report, frames = run.Report, run.Frames
	} else {
		run, status, err := live.RunProgram(ctx, cluster.Program{
			Name: r.program, Args: []byte(t.name), Faults: rules, Seed: seed, Timeout: testTimeout, Log: log,
		})
		if err != nil {
			return result, err
		}
		report, frames = run, status.Frames
	}
	result.Frames = Frames{Sent: frames.Sent, Dropped: frames.Dropped, Unplanned: frames.Unplanned}
	result.Outcome, result.Detail = t.judge(report.Failure, logged.String())
	return result, nil
}

func (t test) judge(failure *node.Failure, logged string) (outcome Outcome, detail string) {
	switch {
	case failure != nil && failure.Kind == node.Error:
		return Fail, fmt.Sprintf("on %s, %s", failure.Node, failure.Detail)
	case failure != nil:
		return Fail, failure.Error()
	case !strings.Contains(logged, t.logs) || t.logs == "" && logged != "":
		return Fail, fmt.Sprintf("the log: expected %q, got %q", t.logs, logged)
	}
	return Pass, ""
}
