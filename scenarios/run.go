package scenarios

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/internal/commands"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// The errors of a run that a caller can tell apart.
var (
	// ErrStorage says that the run could not store its commands' output or files.
	ErrStorage = commands.ErrStorage
	// ErrNeedsLive says that the case runs commands, and Options.Live is not set.
	ErrNeedsLive = errors.New("cannot be simulated")
	// ErrClusterDiffers says that the topology of Options.Cluster does not suit the case.
	ErrClusterDiffers = errors.New("cannot run on cluster")
)

// Options say how to run a scenario. The zero value simulates each case once.
type Options struct {
	// Live runs each case on a cluster of its own. The program must have called
	// cluster.Init and node.Init.
	Live bool
	// Cluster names one that is already up, to use in its place.
	Cluster string
	// AllowDevices names the real interfaces that a live case may use.
	AllowDevices []string
	// Keep leaves the cluster of a failed live case up, with its background commands running.
	Keep bool
	// Repeat runs each case so many times. A simulation would only repeat
	// itself, so there each run takes the next seed.
	Repeat int
	// Trace says how much each CaseResult keeps of what happened to the frames.
	Trace trace.Level
	// Discard keeps no files of a failed run, and no timeline of one that is not
	// traced, for a caller that runs it many times.
	Discard bool
	// KeepFiles keeps the files of a run of commands even if it passes. CaseResult.Files has them.
	KeepFiles bool
	// Replay traces each run, and checks a case that has a Found against that, in
	// place of its Expect. A simulation that is repeated keeps that case's seed.
	Replay bool
	// Program replaces the workload in a simulation.
	Program node.Program
	// Registered replaces the workload in a live run. It is a name that was given to
	// node.Register, whose function receives Args.
	Registered string
	Args       []byte
	// Steer, if set, directs a live run in place of a named workload, or beside its commands. It is
	// called when the rules have begun, and may add commands with start. The run waits for it,
	// and fails if it returns an error. It must return once ctx has ended.
	Steer func(ctx context.Context, on *cluster.Cluster, start func(workloads.Command) error) error
	// Log, if set, takes the lines that Go programs log, and notes about commands.
	Log func(node string, at time.Duration, line string)
	// Event, if set, takes each event of a run's timeline as it happens, one at a time.
	Event func(trace.Event)
	// Watchers are each given the network of every run.
	Watchers []Watcher
	// Judged, if set, takes the result of every run as it ends.
	Judged func(CaseResult)

	recording bool
}

func (o Options) keepsTimeline() bool { return !o.Discard || o.Trace != trace.Off || o.Event != nil }

// A Watcher is called before a run sends its first frame. The run calls done when
// it is over, while the network can still be read, and waits for it.
type Watcher func(c Case, network watch.Network) (done func() error, err error)

// startWatchers gives the network to each watcher. Done ends them all, the last first.
func (c Case) startWatchers(network watch.Network, watchers []Watcher) (done func() error, err error) {
	var ends []func() error
	done = func() (err error) {
		for _, end := range slices.Backward(ends) {
			err = cmp.Or(err, end())
		}
		return err
	}
	for _, watcher := range watchers {
		end, err := watcher(c, network)
		if err != nil {
			return nil, errors.Join(err, done())
		}
		if end != nil {
			ends = append(ends, end)
		}
	}
	return done, nil
}

// Run runs every case. A case that fails is part of the result, not an error.
func (s *Scenario) Run(ctx context.Context, options Options) (Result, error) {
	for _, c := range s.Cases {
		if err := c.Check(options); err != nil {
			return Result{}, err
		}
	}
	result := Result{Scenario: s.Name, Backend: Simulated, OK: true}
	if options.Live {
		result.Backend = Live
	}
	for _, c := range s.Cases {
		r, err := c.repeat(ctx, options)
		if err != nil {
			return Result{}, err
		}
		result.Cases, result.OK = append(result.Cases, r), result.OK && r.OK
	}
	return result, nil
}

func (c Case) repeat(ctx context.Context, options Options) (shown CaseResult, err error) {
	var repeats Repeats
	var kept CaseResult
	for ; repeats.Runs < max(options.Repeat, 1); repeats.Runs++ {
		r, err := c.Run(ctx, options)
		if err != nil {
			return CaseResult{}, err
		}
		unshown := r.Files
		if repeats.Runs == 0 || shown.OK && !r.OK {
			shown, unshown = r, shown.Files
		}
		if r.Kept != "" {
			kept, options.Keep = r, false // one is enough to debug
		}
		if unshown == kept.Files {
			unshown = "" // its servers still use them
		}
		if err := commands.Remove(unshown); err != nil {
			return CaseResult{}, err
		}
		if r.Failure != nil {
			repeats.Failed++
		}
		if !r.OK {
			repeats.Unexpected++
		}
		if !options.Live && (!options.Replay || c.Found == nil) {
			c.Seed = (c.Seed + 1) % (MaxSeed + 1)
		}
	}
	shown.Kept = kept.Kept
	if repeats.Runs > 1 {
		shown.Repeats = &repeats
	}
	return shown, nil
}

// Run runs the case once.
func (c Case) Run(ctx context.Context, options Options) (r CaseResult, err error) {
	start := time.Now()
	c = c.withLinkRules()
	if options.Replay {
		options.Trace = max(options.Trace, trace.Excerpt)
	}
	err = cmp.Or(c.Check(options), ctx.Err())
	switch {
	case err != nil:
	case !options.Live:
		r, err = c.simulate(ctx, options)
	case options.Cluster != "":
		r, err = c.runOnNamedCluster(ctx, options)
	default:
		r, err = c.runOnOwnCluster(ctx, options)
	}
	r.Wall = time.Since(start)
	if err == nil && options.Judged != nil {
		options.Judged(r)
	}
	return r, err
}

func (c Case) simulate(ctx context.Context, options Options) (CaseResult, error) {
	program, err := c.program(options)
	if err != nil {
		return CaseResult{}, err
	}
	config := sim.Config{Topology: c.Topology, Faults: c.Faults, Seed: c.Seed, Timeout: c.Timeout, Trace: options.Trace, Log: options.Log}
	config.Timeline, config.Event = options.keepsTimeline(), options.Event
	if len(options.Watchers) > 0 {
		config.Watch = func(network watch.Network) (func() error, error) { return c.startWatchers(network, options.Watchers) }
	}
	run, err := sim.RunContext(ctx, config, program)
	if err != nil {
		return CaseResult{}, err
	}
	r := c.judge(run.Report, run.Frames, run.Rules, options)
	r.Digest, r.Trace = run.Digest, run.Trace
	return r, nil
}
