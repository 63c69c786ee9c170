package conform

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

const (
	// liveClusters is how many clusters serve each queue. A live test mostly waits for the kernel.
	liveClusters = 5
	// testTimeout is longer than waitTimeout, so that a check times out first and says what it waited for.
	testTimeout = 3 * waitTimeout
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
	r := &runner{program: s.program, options: options, tests: tests, results: make([]TestResult, len(tests))}
	running, untilError := errgroup.WithContext(ctx)
	for _, queue := range r.queues() {
		for range min(workers, len(queue)) {
			running.Go(func() error { return r.work(untilError, queue) })
		}
	}
	if err := running.Wait(); err != nil || ctx.Err() != nil {
		return Result{}, context.Cause(untilError)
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

// runner distributes the tests of one run among its workers.
type runner struct {
	program string
	options Options
	tests   []test
	results []TestResult
}

// queues returns the indices of the tests in two closed channels. Live, the tests that wait for a peer
// timeout go in the second, so that they do not delay the others.
func (r *runner) queues() [2]chan int {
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

// work runs tests from a queue until it is empty. Live, they share one cluster.
func (r *runner) work(ctx context.Context, queue <-chan int) (err error) {
	options := scenarios.Options{Live: r.options.Live, Registered: r.program}
	if options.Live {
		var shared *cluster.Cluster
		if shared, err = cluster.Start(cluster.Config{Topology: r.topology()}); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, shared.Down()) }()
		options.Cluster = shared.Name()
	}
	for i := range queue {
		if ctx.Err() != nil {
			break
		}
		if r.results[i], err = r.runTest(ctx, r.tests[i], options); err != nil {
			return fmt.Errorf("%s: %w", r.tests[i].name, err)
		}
	}
	return nil
}

func (r *runner) topology() topology.Config {
	return topology.Config{Nodes: topology.Numbered(2), NIC: r.options.NIC}
}

func (r *runner) runTest(ctx context.Context, t test, options scenarios.Options) (TestResult, error) {
	result := TestResult{Name: t.name, Outcome: scenarios.Pass}
	// Tests begin with the same frames, so one seed would lose the same ones in all.
	c := scenarios.Case{Name: t.name, Topology: r.topology(), Seed: mix.String(r.options.Seed, t.name), Timeout: testTimeout}
	switch {
	case r.options.Loss == 0:
	case t.level == via.Unreliable:
		result.Note = cleanLinkNote
	default:
		c.Faults = []faults.Rule{{Name: "loss", Between: []string{"n1", "n2"}, Loss: &faults.Loss{Rate: r.options.Loss}}}
	}
	var logged strings.Builder
	options.Log = func(_ string, _ time.Duration, line string) { fmt.Fprintln(&logged, line) }
	options.Program, options.Args = t.program(true), []byte(t.name)
	run, err := c.Run(ctx, options)
	result.Frames = Frames{Sent: run.Frames.Sent, Dropped: run.Frames.Dropped, Unplanned: run.Frames.Unplanned}
	if result.Detail = t.problem(run, logged.String()); result.Detail != "" {
		result.Outcome = scenarios.Fail
	}
	return result, err
}

// problem returns why a run fails the test, or "" if it passes.
func (t test) problem(run scenarios.CaseResult, logged string) string {
	switch failure := run.Failure; {
	case failure != nil && failure.Kind == node.Error:
		return fmt.Sprintf("on %s, %s", failure.Node, failure.Detail)
	case failure != nil:
		return failure.Error()
	case run.Why != "" && run.Why != scenarios.NoRuleMatched: // some tests send no frames
		return run.Why
	case !strings.Contains(logged, t.logs) || t.logs == "" && logged != "":
		return fmt.Sprintf("the log: expected %q, got %q", t.logs, logged)
	}
	return ""
}
