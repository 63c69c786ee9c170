package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/run/director"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/trace"
)

// probeEvery is how often a command that is starting up is checked.
const probeEvery = 5 * time.Millisecond

// run is a run of commands. It decides which job starts when, and what an exit means.
type run struct {
	*director.Director
	config  Config
	cluster *cluster.Cluster
	nodes   []string // all of the cluster's
	root    string
	jobs    []*job
	// startupJobs is how many of the first jobs must be ready before the rules start.
	startupJobs int
	// commands counts those that have been added.
	commands int
	fail     func(error)
	steering steering
}

// newRun returns a run that calls fail if it cannot store a command's output.
func newRun(ctx context.Context, on *cluster.Cluster, status cluster.Status, config Config, root string, fail func(error)) *run {
	r := &run{Director: director.New(ctx, on, config.Faults, config.Timeout, config.Log), config: config, cluster: on, root: root, fail: fail}
	for _, n := range status.Nodes {
		r.nodes = append(r.nodes, n.Name)
	}
	for _, command := range config.Commands {
		r.add(command)
		if command.Ready != nil {
			r.startupJobs = len(r.jobs)
		}
	}
	return r
}

// add adds a job for each node of a command, and returns those jobs.
func (r *run) add(command workloads.Command) (jobs []*job) {
	for _, name := range command.Nodes {
		jobs = append(jobs, newJob(command, r.commands, name, r.root, r.fail))
	}
	r.jobs, r.commands = append(r.jobs, jobs...), r.commands+1
	return jobs
}

func (r *run) direct() error {
	defer r.stopSteering()
	err := r.Until(r.passed, r.advance)
	if r.TimedOut(err) {
		r.failTimeout()
	} else if err != nil {
		return err
	}
	r.conclude()
	return nil
}

// downForGood reports whether the job's node is down for good, so that nothing waits for it.
func (r *run) downForGood(j *job) bool { return r.Halt(j.node).Health == faults.Dead }

func (r *run) awaited(j *job) bool { return !j.Background && j.state != exited && !r.downForGood(j) }

func (r *run) unready(j *job) bool {
	return j.Ready != nil && !j.ready && (j.Background || j.state != exited) && !r.downForGood(j)
}

// crashed reports whether the job's node has crashed since the job started.
func (r *run) crashed(j *job) bool { return r.Halt(j.node).Crashes > j.process.Crashes }

func (r *run) passed() bool {
	return r.Begun() && !r.steered() && !slices.ContainsFunc(r.jobs, r.awaited)
}

// advance starts the jobs that may start. Until the rules have begun, a job that is not
// ready holds back all later commands. After a crash it holds back only the later
// commands of its own node, since the others are running already.
func (r *run) advance() error {
	unready, held := -1, map[string]bool{}
	for i, j := range r.jobs {
		if unready >= 0 && j.index > unready && !r.Begun() {
			break
		}
		if i == r.startupJobs {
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
	if j.state == waiting && !held && r.Halt(j.node).Health == faults.Running {
		if err = r.start(j); errors.Is(err, cluster.ErrHalted) {
			return nil // an event about the halt is on its way
		}
	}
	if err == nil && j.startingUp() {
		err = r.probe(j)
		r.WakeAfter(probeEvery)
	}
	return err
}

func (r *run) begin() error {
	if r.Begun() {
		return nil
	}
	for _, j := range r.jobs {
		j.log.pipe.Flush() // a trigger must know which line of the start-up was the latest
	}
	err := r.Begin(r.config.Seed, r.config.Faults, r.config.Timeout)
	if err == nil && r.config.Steer != nil {
		r.startSteering()
	}
	return err
}

func (r *run) start(j *job) error {
	if err := j.start(r); err != nil {
		return fmt.Errorf("workload.commands[%d] on %s: %w", j.index, j.node, err)
	}
	process := j.process
	r.Go(func() {
		exit, err := process.Wait()
		r.Post(func() error {
			if err != nil {
				return err
			}
			return r.handleExit(j, exit)
		})
	})
	return nil
}

func (r *run) handleExit(j *job, e cluster.Exit) (err error) {
	if e.CrashedBy == "" {
		j.log.drain()
		how := fmt.Sprintf("exits with status %d", e.Code)
		if e.Signal != 0 {
			how = "is ended by a signal: " + e.Signal.String()
		}
		r.record(j, trace.Exit, how)
	}
	switch {
	case e.CrashedBy != "":
		j.reset()
		return r.RefreshHalts() // or it could restart ahead of earlier jobs that died in the same crash
	case e.Signal != 0:
		r.Report.Failure = j.failure(node.Signal, "was ended by a signal: "+e.Signal.String())
		r.Report.Failure.Status = 128 + int(e.Signal)
	case e.Code != 0:
		r.Report.Failure = j.failure(node.Exit, fmt.Sprintf("exited with status %d", e.Code))
		r.Report.Failure.Status = e.Code
	case !j.Background && j.startingUp():
		err = r.probe(j)
		if !j.ready && !r.Begun() {
			r.Report.Failure = j.failure(node.Exit, "exited before it was ready")
		}
	}
	j.state = exited
	return err
}

// endJobs returns when every process has gone, except for the background jobs
// if they are to be left running. Clients go before their servers.
func (r *run) endJobs(leaveServers bool) (err error) {
	for _, j := range slices.Backward(r.jobs) {
		if leaveServers && j.Background && j.process != nil {
			err = errors.Join(err, j.log.detach(j.process))
		} else {
			j.reset()
		}
	}
	return err
}
