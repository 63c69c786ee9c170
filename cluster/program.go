package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/barrier"
	"github.com/vianet/vianet/internal/cue"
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
	// Seed and Faults replace the cluster's own once every process is ready.
	Seed   uint64
	Faults []faults.Rule
	// Timeout is 60 s unless set.
	Timeout time.Duration
	// Log, if set, takes the lines that nodes log.
	Log func(node string, at time.Duration, line string)
}

// RunProgram runs this executable again on every node, until all have finished
// or the first failure. It also returns the cluster's status at that moment.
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
	r := &programRun{cluster: c, program: program, barrier: barrier.New(len(program.Nodes)), heard: make(chan heard), over: make(chan struct{})}
	defer r.stop()
	for _, name := range program.Nodes {
		if err := r.start(name); err != nil {
			return node.Report{}, Status{}, err
		}
	}
	if err := r.direct(ctx); err != nil {
		return node.Report{}, Status{}, err
	}
	status, err = c.Status()
	return r.report, status, err
}

// programRun is the side of a run that keeps its barrier and collects its report.
type programRun struct {
	cluster *Cluster
	program Program
	parts   []part
	barrier *barrier.Barrier
	began   time.Time
	report  node.Report

	heard     chan heard
	over      chan struct{}
	listeners sync.WaitGroup
}

// part is one node's process.
type part struct {
	node    string
	process *Process
	to      *os.File
}

type heard struct {
	part int
	line cue.Line
	err  error
}

func (r *programRun) start(name string) error {
	theirIn, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirIn.Close()
	from, theirOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, to.Close())
	}
	defer theirOut.Close()
	process, err := r.cluster.Run(Command{
		Node: name, Self: true, Args: []string{"vianet-" + r.program.Name},
		Env:   append(os.Environ(), cue.EnvProgram+"="+r.program.Name),
		Files: []*os.File{1: os.Stderr, 2: os.Stderr, cue.FromRun: theirIn, cue.ToRun: theirOut},
	})
	if err != nil {
		return errors.Join(err, to.Close(), from.Close())
	}
	index := len(r.parts)
	r.parts = append(r.parts, part{name, process, to})
	r.listeners.Go(func() { r.listen(index, from, process) })
	// If the process has died, its listener says how.
	_ = json.NewEncoder(to).Encode(cue.Start{Args: r.program.Args, Nodes: r.program.Nodes, Seed: r.program.Seed, Incarnation: rand.Uint64()})
	return nil
}

// listen passes on what a process says, and makes a failure of an end that it did not announce.
func (r *programRun) listen(index int, from *os.File, process *Process) {
	defer from.Close()
	for lines, last := json.NewDecoder(from), false; !last; {
		h := heard{part: index}
		if lines.Decode(&h.line) != nil {
			h.line, h.err = death(process)
			last = true
		}
		last = last || h.line.Kind == cue.Finished
		select {
		case r.heard <- h:
		case <-r.over:
			return
		}
	}
}

func death(process *Process) (cue.Line, error) {
	exit, err := process.Wait()
	if exit.Signal != 0 {
		return cue.Line{Kind: cue.Fail, Name: string(node.Signal), Text: "the program was ended by a signal: " + exit.Signal.String()}, err
	}
	return cue.Line{Kind: cue.Fail, Name: string(node.Exit), Text: fmt.Sprintf("the program exited early, with status %d", exit.Code)}, err
}

// stop returns when every process has gone.
func (r *programRun) stop() {
	close(r.over)
	for _, p := range r.parts {
		if !r.barrier.AllFinished() {
			p.process.Signal(syscall.SIGKILL)
		}
		_ = p.to.Close()
	}
	for _, p := range r.parts {
		_, _ = p.process.Wait() // it fails only if the cluster, and so the process, has gone
	}
	r.listeners.Wait()
}

func (r *programRun) direct(ctx context.Context) error {
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := r.gather(starting); err != nil || r.report.Failure != nil {
		return err
	}
	if err := r.cluster.Begin(r.program.Seed, r.program.Faults); err != nil {
		return err
	}
	timeout := cmp.Or(r.program.Timeout, time.Minute)
	running, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r.began = time.Now()
	err := r.runBarriers(running)
	r.report.Elapsed = time.Since(r.began)
	if err != nil && ctx.Err() == nil && running.Err() != nil {
		r.report.Failure = &node.Failure{Kind: node.Timeout, Detail: fmt.Sprintf("not finished after %v", timeout)}
		return nil
	}
	return err
}

func (r *programRun) runBarriers(ctx context.Context) error {
	for {
		waiting, shared := r.barrier.Release()
		for _, i := range waiting {
			_ = json.NewEncoder(r.parts[i].to).Encode(shared) // if the process has died, its listener says how
		}
		if err := r.gather(ctx); err != nil || r.report.Failure != nil || r.barrier.AllFinished() {
			return err
		}
		if err := r.cluster.Settle(ctx); err != nil {
			return err
		}
	}
}

// gather listens until the barrier is complete or the run is over.
func (r *programRun) gather(ctx context.Context) error {
	for !r.barrier.Complete() && !r.barrier.AllFinished() && r.report.Failure == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case h := <-r.heard:
			if h.err != nil {
				return h.err
			}
			r.hear(h.part, h.line)
		}
	}
	return nil
}

func (r *programRun) hear(index int, line cue.Line) {
	name := r.parts[index].node
	switch line.Kind {
	case cue.Arrive:
		r.barrier.Arrive(index, line.Data)
	case cue.Finished:
		r.barrier.Finish(index)
	case cue.Metric:
		r.report.SetMetric(line.Name, line.Value)
	case cue.Fail:
		r.report.Failure = &node.Failure{Kind: node.Kind(line.Name), Node: name, Detail: line.Text}
	case cue.Log:
		if r.program.Log != nil {
			r.program.Log(name, time.Since(r.began), line.Text)
		}
	}
}
