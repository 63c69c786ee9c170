package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/topology"
)

const (
	// patience is far more than any rule or crash holds traffic up for.
	patience      = testenv.Patience
	progressEvery = 30 * time.Second
)

type options struct {
	length, pace time.Duration
	nodes        int
	out          io.Writer
}

// A run is the side of a soak that is outside the cluster.
type run struct {
	options
	cluster *cluster.Cluster
	folder  string
	ledger  *ledger
	// The steady nodes come first, and never crash.
	names  []string
	steady int
	hands  []*hand
	fail   context.CancelCauseFunc
}

func soak(ctx context.Context, o options) (err error) {
	r := &run{options: o, ledger: newLedger(), steady: steadyOf(o.nodes), hands: make([]*hand, o.nodes)}
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	if r.folder, err = os.MkdirTemp("", "soak"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.folder)) }()
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", r.vianet(), "github.com/vianet/vianet/cmd/vianet")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build vianet: %w\n%s  hint: run this in a clone", err, output)
	}
	if err := r.startCluster(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.cluster.Down()) }()
	for i := range r.hands {
		if err := r.hire(i); err != nil {
			return err
		}
	}
	return r.direct(ctx)
}

func steadyOf(nodes int) int { return nodes - nodes/4 }

func (r *run) vianet() string    { return filepath.Join(r.folder, "vianet") }
func (r *run) gaugeFile() string { return filepath.Join(r.folder, "gauge") }

func (r *run) startCluster() (err error) {
	if err := errors.Join(os.Setenv(testenv.PrivateScope()), os.Setenv(envGaugeFile, r.gaugeFile())); err != nil {
		return err
	}
	config := testenv.Nodes(r.nodes)
	for i := range config.Topology.Nodes {
		n := &config.Topology.Nodes[i]
		n.NIC = []topology.NICKind{topology.Veth, topology.Emu}[i%2]
		r.names = append(r.names, n.Name)
	}
	r.cluster, err = cluster.Start(config)
	return err
}

func (r *run) direct(ctx context.Context) error {
	warmUp := r.length / 5
	before, err := r.phase(ctx, warmUp)
	if err != nil {
		return err
	}
	after, err := r.phase(ctx, r.length-warmUp)
	if err != nil {
		return err
	}
	if _, err := r.tellAll(ctx, end); err != nil {
		return err
	}
	if err := await(ctx, r.ledger.balance); err != nil {
		return err
	}
	status, err := r.cluster.Status()
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(r.out, "in all: %v\nframes: %d sent, %d lost, %d of them unplanned\n",
		r.ledger, status.Frames.Sent, status.Frames.Lost(), status.Frames.Unplanned)
	return compare(r.out, before, after)
}

// phase has traffic and trouble for so long, and then measures the cluster at rest.
func (r *run) phase(ctx context.Context, length time.Duration) (survey, error) {
	if _, err := r.tellAll(ctx, work); err != nil {
		return survey{}, err
	}
	timed, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	group, timed := errgroup.WithContext(timed)
	began := time.Now()
	crash := func() error { return r.crashNode(ctx) }
	for _, job := range []func() error{r.bringRule, r.bringRule, crash, r.bringViewer, r.bringViewer, r.overseer(began)} {
		group.Go(func() error { return repeat(timed, job) })
	}
	if err := group.Wait(); err != nil {
		return survey{}, cmp.Or(context.Cause(ctx), err)
	}
	if err := await(ctx, func() error { return r.ledger.checkFlow(r.names[:r.steady], began) }); err != nil {
		return survey{}, err
	}
	if _, err := r.tellAll(ctx, rest); err != nil {
		return survey{}, err
	}
	return r.survey(ctx)
}

// overseer returns a job that checks that traffic flows, and says so now and then.
func (r *run) overseer(began time.Time) func() error {
	printed := began
	return func() error {
		time.Sleep(r.pace)
		if time.Since(printed) >= progressEvery {
			printed = time.Now()
			_, _ = fmt.Fprintln(r.out, printed.Format(time.TimeOnly), r.ledger)
		}
		if time.Since(began) < 2*patience {
			return nil
		}
		return r.ledger.checkFlow(r.names[:r.steady], time.Now().Add(-2*patience))
	}
}

// repeat runs job at least once, and until it fails or ctx ends.
func repeat(ctx context.Context, job func() error) error {
	for {
		if err := job(); err != nil || ctx.Err() != nil {
			return err
		}
	}
}

// await returns nil once check does, or else its last error.
func await(ctx context.Context, check func() error) error {
	for deadline := time.Now().Add(patience); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
	return context.Cause(ctx)
}

// pause sleeps for a random time with the given mean.
func pause(mean time.Duration) { time.Sleep(rand.N(2 * mean)) }

func oneOf[T any](choices ...T) T { return choices[rand.N(len(choices))] }
