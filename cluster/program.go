package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/awake"
	"github.com/vianet/vianet/internal/live/runproto"
	"github.com/vianet/vianet/internal/run/barrier"
	"github.com/vianet/vianet/node"
)

// startTimeout is for the processes of a run to start, before its own timeout begins.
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
		cluster: c, program: program, archs: archs, parts: make([]part, len(program.Nodes)), barrier: barrier.New(len(program.Nodes)),
		heard: make(chan heard), over: make(chan struct{}),
	}
	defer r.stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.watch = c.WatchHalts(ctx)
	if err := r.direct(ctx); err != nil {
		return node.Report{}, Status{}, err
	}
	status, err = c.RunStatus()
	return r.report, status, err
}

// archsOn returns the architecture of each of the program's nodes.
func (p Program) archsOn(status Status) ([]arch.Arch, error) {
	own := map[string]arch.Arch{}
	for _, n := range status.Nodes {
		own[n.Name] = n.Arch
	}
	archs := make([]arch.Arch, len(p.Nodes))
	for i, name := range p.Nodes {
		if archs[i] = cmp.Or(p.Archs[name], own[name], arch.Default); !slices.Contains(arch.All(), archs[i]) {
			return nil, fmt.Errorf("node %s has the unknown architecture %q\n  hint: choose from %v", name, archs[i], arch.All())
		}
	}
	return archs, nil
}

// programRun is the side of a run that keeps its barrier and collects its report.
type programRun struct {
	cluster *Cluster
	program Program
	archs   []arch.Arch
	parts   []part
	barrier *barrier.Barrier
	began   time.Time
	report  node.Report

	halts Halts
	watch *Watch

	heard     chan heard
	over      chan struct{}
	listeners sync.WaitGroup
}

func (r *programRun) direct(ctx context.Context) error {
	starting, cancel := awake.WithTimeout(ctx, startTimeout, context.DeadlineExceeded)
	defer cancel()
	if err := r.gather(starting); err != nil || r.report.Failure != nil {
		return err
	}
	if err := r.cluster.Begin(r.program.Seed, r.program.Faults); err != nil {
		return err
	}
	timeout := cmp.Or(r.program.Timeout, node.DefaultTimeout)
	running, cancel := awake.WithTimeout(ctx, timeout, context.DeadlineExceeded)
	defer cancel()
	r.began = time.Now()
	err := r.runBarriers(running)
	r.report.Elapsed = time.Since(r.began)
	r.barrier.Conclude(&r.report, func(node int) string { return r.program.Nodes[node] })
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		r.report.Failure = &node.Failure{Kind: node.Timeout, Detail: fmt.Sprintf("not finished after %v", timeout)}
		return nil
	}
	return err
}

func (r *programRun) runBarriers(ctx context.Context) error {
	for {
		waiting, shared := r.barrier.Release()
		for _, i := range waiting {
			tellPart(&r.parts[i], shared)
		}
		if err := r.gather(ctx); err != nil || r.report.Failure != nil || r.barrier.AllFinished() {
			return err
		}
		if err := r.cluster.Settle(ctx); err != nil {
			return err
		}
	}
}

// gather listens until the barrier is complete or the run is over. News of the
// nodes comes apart from what their programs say, so it asks before it agrees.
func (r *programRun) gather(ctx context.Context) (err error) {
	for err == nil && r.report.Failure == nil {
		if !r.met() {
			err = r.next(ctx)
			continue
		}
		if r.halts, err = r.cluster.Halts(); err == nil {
			err = r.reviveAll()
		}
		if r.met() {
			break
		}
	}
	return err
}

// met reports whether all have arrived or finished, and none of those that wait has crashed since.
func (r *programRun) met() bool {
	if !r.barrier.Complete() && !r.barrier.AllFinished() {
		return false
	}
	for i, p := range r.parts {
		if p.process != nil && !p.finished && r.halts[r.program.Nodes[i]].Crashes > p.process.Crashes {
			return false
		}
	}
	return true
}

// next handles one event.
func (r *programRun) next(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case r.halts = <-r.watch.C:
		if r.halts == nil {
			return r.watch.Err()
		}
		return r.reviveAll()
	case h := <-r.heard:
		if h.crashed {
			r.parts[h.part].bury()
			return r.revive(h.part)
		}
		if h.err == nil {
			r.hear(h.part, h.line)
		}
		return h.err
	}
}

func (r *programRun) reviveAll() error {
	for i := range r.parts {
		if err := r.revive(i); err != nil {
			return err
		}
	}
	return nil
}

// revive starts the process of a node that has none, if the rules allow.
func (r *programRun) revive(index int) error {
	if r.parts[index].process != nil {
		return nil
	}
	health := r.halts[r.program.Nodes[index]].Health
	if r.barrier.Crash(index, health == faults.Dead); health != faults.Running {
		return nil
	}
	if err := r.start(index); !errors.Is(err, ErrHalted) {
		return err
	}
	return nil // a change is on its way
}

func (r *programRun) hear(index int, line runproto.Message) {
	name := r.program.Nodes[index]
	switch line.Kind {
	case runproto.Arrive:
		if shared, behind := r.barrier.Arrive(index, line.Data); behind {
			tellPart(&r.parts[index], shared)
		}
	case runproto.Store:
		r.parts[index].stored = line.Data
	case runproto.Finished:
		r.parts[index].finished = true
		r.barrier.Finish(index)
	case runproto.Metric:
		r.report.SetMetric(line.Name, line.Value)
	case runproto.Fail:
		r.report.Failure = &node.Failure{Kind: node.Kind(line.Name), Node: name, Detail: line.Text}
	case runproto.Log:
		if r.program.Log != nil {
			r.program.Log(name, time.Since(r.began), line.Text)
		}
	}
}
