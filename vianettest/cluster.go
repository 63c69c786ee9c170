package vianettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/base/awake"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

const (
	// runTimeout is in effect none: go test has its own.
	runTimeout = 365 * 24 * time.Hour
	// printedEvents is the longest timeline that a failed test prints whole.
	printedEvents = 500
	probeEvery    = 5 * time.Millisecond
)

// A Cluster is a live cluster for ordinary programs, which ends with its test. Methods that
// return no error end the test when they fail, so only the test's goroutine may call those.
type Cluster struct {
	t     testing.TB
	nodes []string
	// timeout bounds each wait.
	timeout time.Duration
	lines   lines

	live  *cluster.Cluster
	start func(workloads.Command) error
	// running ends when the run is over. A failure of a command ends that before the test.
	running context.Context
}

// Start starts a cluster from the text of a scenario file, such as "nodes: 3". The scenario's
// faults begin at once, and its timeout applies to each wait. TestMain must call [Main].
//
// If the test fails, it prints the timeline and keeps the commands' files.
func Start(t testing.TB, scenario string) *Cluster {
	t.Helper()
	parsed, err := scenarios.Parse("scenario", []byte(cmp.Or(scenario, "{}")), scenarios.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	run := parsed.Cases[0]
	if len(parsed.Cases) > 1 || run.Workload.Name != "" || len(run.Workload.Commands) > 0 {
		t.Fatal("the test is the workload of its cluster, so the scenario can have no other, and only one case")
	}
	c := &Cluster{t: t, timeout: cmp.Or(run.Timeout, node.DefaultTimeout)}
	for _, n := range run.Topology.Nodes {
		c.nodes = append(c.nodes, n.Name)
	}
	run.Timeout = runTimeout

	begun, testOver, runOver := make(chan struct{}), make(chan struct{}), make(chan struct{})
	steer := func(ctx context.Context, on *cluster.Cluster, start func(workloads.Command) error) error {
		c.live, c.start, c.running = on, start, ctx
		close(begun)
		select {
		case <-ctx.Done():
		case <-testOver:
			if t.Failed() {
				return errors.New("the test failed")
			}
		}
		return nil
	}
	var result scenarios.CaseResult
	go func() {
		defer close(runOver)
		result, err = run.Run(context.Background(), scenarios.Options{Live: true, Steer: steer, Event: c.lines.add})
	}()
	t.Cleanup(func() {
		t.Helper()
		close(testOver)
		<-runOver
		report(t, result, err)
	})
	select {
	case <-begun:
	case <-runOver:
		t.Fatal("the cluster did not start")
	}
	return c
}

func report(t testing.TB, result scenarios.CaseResult, err error) {
	t.Helper()
	switch {
	case err != nil:
		t.Error(err)
	case result.Outcome == scenarios.Inconclusive:
		t.Error("the run is inconclusive: " + result.Why)
	}
	if result.Failure != nil {
		t.Error(result.Failure)
	}
	timeline := result.Timeline
	if len(timeline) > printedEvents {
		timeline = timeline.Excerpt()
	}
	if t.Failed() && len(timeline) > 0 {
		t.Logf("timeline:\n%s", timeline)
	}
}

// Nodes returns the names of the nodes.
func (c *Cluster) Nodes() []string { return slices.Clone(c.nodes) }

// Start starts a program in the background of a node, with the variables of a scenario's commands, such as
// $VIANET_DIR. It starts again whenever the node comes back from a crash. Any other
// exit with a status but 0 fails the test. On a node that is paused or down, it starts later.
func (c *Cluster) Start(node string, args ...string) {
	c.t.Helper()
	c.checkNode(node)
	c.must(c.start(workloads.Command{Nodes: []string{node}, Run: args, Background: true}))
}

// WaitLog returns the latest line from a node's commands that matches a regular expression, or waits for
// one. The node "" stands for any. Another call with the same arguments returns only a later line.
func (c *Cluster) WaitLog(node, pattern string) trace.Event {
	c.t.Helper()
	if node != "" {
		c.checkNode(node)
	}
	compiled, err := regexp.Compile(pattern)
	c.must(err)
	ctx, cancel := c.waiting()
	defer cancel()
	line, err := c.lines.await(ctx, node, compiled)
	if err != nil {
		c.t.Fatalf("waiting for %s to log %#q: %v", cmp.Or(node, "a node"), pattern, c.whyOver())
	}
	return line
}

// WaitPort waits until a TCP socket of the node listens on a port, or a UDP socket is bound to it. It sends no frame.
func (c *Cluster) WaitPort(node string, port int) {
	c.t.Helper()
	ctx, cancel := c.waiting()
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(probeEvery) {
		listening, err := c.live.Listening(node, port)
		c.must(err)
		if listening {
			return
		}
	}
	c.t.Fatalf("waiting for %s to listen on port %d: %v", node, port, c.whyOver())
}

// Fault puts a rule in force, and returns its name. The rule is written as in a
// scenario, such as "isolate: n1" or "{crash: n2, for: 1s}", and its times count from now.
func (c *Cluster) Fault(rule string) string {
	c.t.Helper()
	parsed, err := scenarios.ParseRule(rule, nil)
	c.must(err)
	name, err := c.live.AddRule(parsed)
	c.must(err)
	return name
}

// Heal removes the named rules, or every rule if none is named.
func (c *Cluster) Heal(rules ...string) {
	c.t.Helper()
	if len(rules) == 0 {
		c.must(c.live.ClearRules())
	}
	for _, name := range rules {
		c.must(c.live.RemoveRule(name))
	}
}

// DialContext connects to an address such as "n1:80" from inside that same node, so it reaches
// even a node that is cut off. It suits an http.Transport, and any goroutine may call it.
func (c *Cluster) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return c.live.Dial(ctx, "", network, address)
}

// DialFrom returns a DialContext whose connections start in a node, and so are subject to the faults.
func (c *Cluster) DialFrom(node string) func(ctx context.Context, network, address string) (net.Conn, error) {
	c.t.Helper()
	c.checkNode(node)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		return c.live.Dial(ctx, node, network, address)
	}
}

func (c *Cluster) checkNode(name string) {
	c.t.Helper()
	_, err := topology.FindNode(c.live.Name(), c.nodes, name)
	c.must(err)
}

func (c *Cluster) waiting() (context.Context, context.CancelFunc) {
	return awake.WithTimeout(c.running, c.timeout, context.DeadlineExceeded)
}

// whyOver says why a wait has ended early.
func (c *Cluster) whyOver() string {
	if c.running.Err() != nil {
		return "the run is over"
	}
	return fmt.Sprint("gave up after ", c.timeout)
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
