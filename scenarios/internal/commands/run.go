package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/awake"
	"github.com/vianet/vianet/node"
)

// probeEvery is how often a command that is starting up is checked.
const probeEvery = 5 * time.Millisecond

// run decides what starts when, and how the case ends. One goroutine owns it.
type run struct {
	Config
	cluster *cluster.Cluster
	nodes   []string // all of the cluster's
	root    string
	jobs    []*job
	halts   cluster.Halts
	report  node.Report

	// gate is how many jobs must be ready before the rules start.
	gate  int
	begun bool
	// since is when the run started, and then when the rules did.
	since time.Time
	// clock measures the timeout from then. It leaves out any time for which this process
	// was suspended, since the run could then neither start commands nor hear of their exits.
	clock *awake.Clock

	exits   chan exit
	over    chan struct{}
	waiters sync.WaitGroup
}

type exit struct {
	cluster.Exit
	job *job
	err error
}

// newRun returns a run that tells fail if it cannot store a command's output.
func newRun(on *cluster.Cluster, status cluster.Status, config Config, root string, fail func(error)) *run {
	r := &run{
		Config: config, cluster: on, root: root, halts: cluster.Halts{}, since: time.Now(), clock: awake.Start(),
		exits: make(chan exit), over: make(chan struct{}),
	}
	for _, n := range status.Nodes {
		r.nodes = append(r.nodes, n.Name)
	}
	for i, command := range config.Commands {
		for _, name := range command.Nodes {
			r.jobs = append(r.jobs, newJob(command, i, name, root, fail))
		}
		if command.Ready != nil {
			r.gate = len(r.jobs)
		}
	}
	return r
}

func (r *run) direct(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watch := r.cluster.WatchHalts(ctx)
	for confirmed := false; err == nil && r.report.Failure == nil; {
		if err = r.advance(); err != nil || r.passed() && confirmed {
			break
		}
		// The watch may lag, and only a node that is down now excuses its commands.
		if confirmed = r.passed(); confirmed {
			err = r.askHalts()
		} else {
			err = r.next(watch)
		}
	}
	if r.report.Elapsed = time.Since(r.since); err == nil {
		r.conclude()
	}
	return err
}

// next handles one event.
func (r *run) next(watch *cluster.Watch) error {
	elapsed, _ := r.clock.Read()
	if elapsed >= r.Timeout {
		r.timeOut()
		return nil
	}
	var probe <-chan time.Time
	if slices.ContainsFunc(r.jobs, (*job).startingUp) {
		probe = time.After(probeEvery)
	}
	select {
	case halts, open := <-watch.C:
		if !open {
			return watch.Err()
		}
		r.learn(halts)
	case e := <-r.exits:
		return r.ended(e)
	case <-probe:
	case <-time.After(r.Timeout - elapsed):
	}
	return nil
}

func (r *run) askHalts() error {
	halts, err := r.cluster.Halts()
	r.learn(halts)
	return err
}

// learn never forgets a crash, though the news may be older than what it has.
func (r *run) learn(halts cluster.Halts) {
	for name, halt := range halts {
		if halt.Crashes >= r.halts[name].Crashes {
			r.halts[name] = halt
		}
	}
}

// excused reports whether the job's node is down for good, so that nothing waits for it.
func (r *run) excused(j *job) bool { return r.halts[j.node].Health == faults.Dead }

func (r *run) awaited(j *job) bool { return !j.Background && j.state != exited && !r.excused(j) }

func (r *run) unready(j *job) bool {
	return j.Ready != nil && !j.ready && (j.Background || j.state != exited) && !r.excused(j)
}

// crashed reports whether the job's node has crashed since the job started.
func (r *run) crashed(j *job) bool { return r.halts[j.node].Crashes > j.process.Crashes }

func (r *run) passed() bool { return r.begun && !slices.ContainsFunc(r.jobs, r.awaited) }

// advance starts what may start. Until the rules have begun, a job that is not
// ready holds back all later commands. After a crash it holds back those of its
// own node, as the others are running already.
func (r *run) advance() error {
	unready, held := -1, map[string]bool{}
	for i, j := range r.jobs {
		if unready >= 0 && j.index > unready && !r.begun {
			break
		}
		if i == r.gate {
			if err := r.begin(); err != nil {
				return err
			}
		}
		if err := r.advanceJob(j, held[j.node]); err != nil {
			return err
		}
		if r.unready(j) || j.state == running && r.crashed(j) { // its exit is on its way
			unready, held[j.node] = j.index, true
		}
	}
	if unready < 0 {
		return r.begin()
	}
	return nil
}

func (r *run) advanceJob(j *job, held bool) (err error) {
	if j.Background && j.state == exited && r.crashed(j) {
		j.reset() // it may have left a daemon, which has now died
	}
	if j.state == waiting && !held && r.halts[j.node].Health == faults.Running {
		if err = r.start(j); errors.Is(err, cluster.ErrHalted) {
			return nil // a change is on its way
		}
	}
	if err == nil && j.startingUp() {
		err = j.probe(r.cluster)
	}
	return err
}

func (r *run) begin() error {
	if r.begun {
		return nil
	}
	err := r.cluster.Begin(r.Seed, r.Faults)
	r.clock.Stop()
	r.begun, r.since, r.clock = true, time.Now(), awake.Start()
	return err
}

func (r *run) start(j *job) error {
	if err := j.start(r); err != nil {
		return fmt.Errorf("workload.commands[%d] on %s: %w", j.index, j.node, err)
	}
	process := j.process
	r.waiters.Go(func() {
		e := exit{job: j}
		e.Exit, e.err = process.Wait()
		select {
		case r.exits <- e:
		case <-r.over:
		}
	})
	return nil
}

func (r *run) ended(e exit) (err error) {
	j := e.job
	switch {
	case e.err != nil:
		return e.err
	case e.CrashedBy != "":
		j.reset()
		return r.askHalts() // so that it does not start ahead of others that died with it
	case e.Signal != 0:
		r.report.Failure = j.failure(node.Signal, "was ended by a signal: "+e.Signal.String())
		r.report.Failure.Status = 128 + int(e.Signal)
	case e.Code != 0:
		r.report.Failure = j.failure(node.Exit, fmt.Sprintf("exited with status %d", e.Code))
		r.report.Failure.Status = e.Code
	case !j.Background && j.startingUp():
		if err = j.probe(r.cluster); !j.ready && !r.begun {
			r.report.Failure = j.failure(node.Exit, "exited before it was ready")
		}
	}
	j.state = exited
	return err
}

// stop returns when every process has gone. Clients go before their servers.
func (r *run) stop() {
	r.clock.Stop()
	close(r.over)
	for _, j := range slices.Backward(r.jobs) {
		j.reset()
	}
	r.waiters.Wait()
}
