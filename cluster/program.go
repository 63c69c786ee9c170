package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/live/runproto"
	"github.com/vianet/vianet/internal/run/barrier"
	"github.com/vianet/vianet/internal/run/director"
	"github.com/vianet/vianet/internal/run/timeline"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/trace"
)

// startTimeout is how long the processes of a run get to start, before the run's own timeout begins.
const startTimeout = time.Minute

// Program describes a run of a Go program on every node.
type Program struct {
	// Name and Args are for the function that was given to node.Register.
	Name string
	Args []byte
	// Nodes take part, and are all that the program sees. It is every node unless set.
	Nodes []string
	// Archs, by node, replace the cluster's own for this program.
	Archs map[string]arch.Arch
	// Seed and Faults replace the cluster's own once every process is ready.
	Seed   uint64
	Faults []faults.Rule
	// Timeout is 60 s unless set. Time for which the caller is suspended does not count.
	Timeout time.Duration
	// Log, if set, takes the lines that nodes log.
	Log func(node string, at time.Duration, line string)
	// Timeline has the Report keep one. Event, if set, then takes each of its events as it happens.
	Timeline bool
	Event    func(trace.Event)
}

// RunProgram runs this executable again on every node, until all have finished
// or the first failure. It also returns the cluster's status at that moment. A
// program that dies in a crash of its node starts again when the node is back.
func (c *Cluster) RunProgram(ctx context.Context, program Program) (node.Report, Status, error) {
	status, err := c.Status()
	if err != nil {
		return node.Report{}, Status{}, err
	}
	if program.Nodes == nil {
		for _, n := range status.Nodes {
			program.Nodes = append(program.Nodes, n.Name)
		}
	}
	archs, err := program.archsOn(status)
	if err != nil {
		return node.Report{}, Status{}, err
	}
	r := &programRun{
		Director: director.New(ctx, c, program.Faults, startTimeout, program.Log), cluster: c, program: program, archs: archs,
		members: make([]member, len(program.Nodes)), barrier: barrier.New(len(program.Nodes)),
	}
	defer r.Stop(r.kill)
	if program.Timeline {
		r.KeepTimeline(program.Event)
	}
	if err := r.direct(); err != nil {
		return node.Report{}, Status{}, err
	}
	status, err = c.RunStatus()
	r.EndTimeline()
	return r.Report, status, err
}

// archsOn returns the architecture of each of the program's nodes.
func (p Program) archsOn(status Status) ([]arch.Arch, error) {
	own := map[string]arch.Arch{}
	for _, n := range status.Nodes {
		own[n.Name] = n.Arch
	}
	archs := make([]arch.Arch, len(p.Nodes))
	for i, name := range p.Nodes {
		archs[i] = cmp.Or(p.Archs[name], own[name], arch.Default)
		if !slices.Contains(arch.All(), archs[i]) {
			return nil, fmt.Errorf("node %s has the unknown architecture %q\n  hint: choose from %v", name, archs[i], arch.All())
		}
	}
	return archs, nil
}

// programRun is a run of a Go program. It keeps the nodes' barrier, and restarts the program after a crash.
type programRun struct {
	*director.Director
	cluster *Cluster
	program Program
	archs   []arch.Arch
	members []member
	barrier *barrier.Barrier
}

func (r *programRun) direct() error {
	// Each process arrives at a first barrier once it is ready.
	if err := r.Until(r.allArrived, r.startMissing); err != nil || r.Report.Failure != nil {
		r.Report.Elapsed = 0
		return err
	}
	timeout := cmp.Or(r.program.Timeout, node.DefaultTimeout)
	if err := r.Begin(r.program.Seed, r.program.Faults, timeout); err != nil {
		return err
	}
	err := r.runBarriers()
	r.barrier.Conclude(&r.Report, func(node int) string { return r.program.Nodes[node] })
	if r.TimedOut(err) {
		r.Report.Failure = &node.Failure{Kind: node.Timeout, Detail: fmt.Sprintf("not finished after %v", timeout)}
		return nil
	}
	return err
}

func (r *programRun) runBarriers() error {
	for {
		waiting, shared := r.barrier.Release()
		for _, i := range waiting {
			sendTo(&r.members[i], shared)
		}
		if err := r.Until(r.allArrived, r.startMissing); err != nil || r.Report.Failure != nil || r.barrier.AllFinished() {
			return err
		}
		if err := r.Settle(); err != nil {
			return err
		}
	}
}

// allArrived reports whether every node waits at the barrier or has finished, and none that waits has crashed since.
func (r *programRun) allArrived() bool {
	if !r.barrier.Complete() && !r.barrier.AllFinished() {
		return false
	}
	for i, m := range r.members {
		if m.process != nil && !m.finished && r.Halt(r.program.Nodes[i]).Crashes > m.process.Crashes {
			return false
		}
	}
	return true
}

// startMissing starts the program on each node that has no process and is not halted.
func (r *programRun) startMissing() error {
	for i, name := range r.program.Nodes {
		if r.members[i].process != nil {
			continue
		}
		health := r.Halt(name).Health
		r.barrier.Crash(i, health == faults.Dead)
		if health != faults.Running {
			continue
		}
		// ErrHalted means that an event about the halt is on its way.
		if err := r.start(i); err != nil && !errors.Is(err, ErrHalted) {
			return err
		}
	}
	return nil
}

func (r *programRun) handleMessage(index int, message runproto.Message) error {
	name, m := r.program.Nodes[index], &r.members[index]
	switch message.Kind {
	case runproto.Arrive:
		if shared, behind := r.barrier.Arrive(index, message.Data); behind {
			sendTo(m, shared)
		}
	case runproto.Store:
		m.stored = message.Data
	case runproto.Finished:
		m.finished = true
		r.Record(timeline.Finished(name))
		r.barrier.Finish(index)
	case runproto.Metric:
		r.Report.SetMetric(message.Name, message.Value)
	case runproto.Fail:
		r.Report.Failure = &node.Failure{Kind: node.Kind(message.Name), Node: name, Detail: message.Text}
	case runproto.Log:
		timeline.Logged(name, message.Text, r.Record)
		r.Log(name, message.Text)
		return r.Trigger(name, message.Text)
	}
	return nil
}

// handleExit handles the end of a process that had not finished.
func (r *programRun) handleExit(index int, exit Exit) {
	name, m := r.program.Nodes[index], &r.members[index]
	switch {
	case exit.CrashedBy != "":
		_ = m.to.Close()
		m.process, m.to, m.from = nil, nil, nil
	case exit.Signal != 0:
		r.Report.Failure = &node.Failure{Kind: node.Signal, Node: name, Detail: "the program was ended by a signal: " + exit.Signal.String()}
	default:
		r.Report.Failure = &node.Failure{Kind: node.Exit, Node: name, Detail: fmt.Sprintf("the program exited early, with status %d", exit.Code)}
	}
}
