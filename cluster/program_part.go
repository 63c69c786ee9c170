package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/vianet/vianet/internal/live/runproto"
	"github.com/vianet/vianet/node"
)

// exitTimeout is for a program that has finished to exit, which it cannot if its node is paused just then.
const exitTimeout = 2 * time.Second

// part is one node's share of a programRun.
type part struct {
	// process is nil until it starts, and from a crash until it starts again.
	process  *Process
	to, from *os.File
	starts   int
	stored   []byte
	finished bool
}

type heard struct {
	part    int
	line    runproto.Message
	crashed bool
	err     error
}

func (r *programRun) start(index int) error {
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
		Node: r.program.Nodes[index], Self: true, Args: []string{"vianet-" + r.program.Name},
		Env:   append(os.Environ(), runproto.EnvProgram+"="+r.program.Name),
		Files: []*os.File{1: os.Stderr, 2: os.Stderr, runproto.FromRun: theirIn, runproto.ToRun: theirOut},
	})
	if err != nil {
		return errors.Join(err, to.Close(), from.Close())
	}
	p := &r.parts[index]
	p.process, p.to, p.from = process, to, from
	r.listeners.Go(func() { r.listen(index, from, process) })
	tellPart(p, runproto.Start{
		Args: r.program.Args, Nodes: r.program.Nodes, Archs: r.archs, Seed: r.program.Seed,
		Incarnation: rand.Uint64(), Restarts: p.starts, Stored: p.stored,
	})
	p.starts++
	return nil
}

// tellPart does not wait, since a paused process reads nothing. Messages keep
// their order, as a process asks for the next only when it has read the last.
func tellPart[T runproto.Start | [][]byte](p *part, message T) {
	out := json.NewEncoder(p.to)
	go func() { _ = out.Encode(message) }() // if the process has died, its listener says how
}

// bury forgets a process that has died in a crash.
func (p *part) bury() {
	_ = p.to.Close()
	p.process, p.to, p.from = nil, nil, nil
}

// listen passes on what a process says, and makes a failure of an end that it did not announce.
func (r *programRun) listen(index int, from *os.File, process *Process) {
	defer from.Close()
	for lines, last := json.NewDecoder(from), false; !last; {
		h := heard{part: index}
		if last = lines.Decode(&h.line) != nil; last {
			exit, err := process.Wait()
			h.line, h.crashed, h.err = death(exit), exit.CrashedBy != "", err
		}
		last = last || h.line.Kind == runproto.Finished
		select {
		case r.heard <- h:
		case <-r.over:
			return
		}
	}
}

func death(exit Exit) runproto.Message {
	if exit.Signal != 0 {
		return runproto.Message{Kind: runproto.Fail, Name: string(node.Signal), Text: "the program was ended by a signal: " + exit.Signal.String()}
	}
	return runproto.Message{Kind: runproto.Fail, Name: string(node.Exit), Text: fmt.Sprintf("the program exited early, with status %d", exit.Code)}
}

// stop returns when every process has gone.
func (r *programRun) stop() {
	close(r.over)
	timeout := exitTimeout
	if !r.barrier.AllFinished() {
		timeout = 0
	}
	for _, p := range r.parts {
		if p.process != nil {
			defer time.AfterFunc(timeout, func() { p.process.Signal(syscall.SIGKILL) }).Stop()
		}
	}
	for _, p := range r.parts {
		if p.process != nil {
			// If this fails because the supervisor is stopped, the process is still there,
			// and only closing its pipe ends its listener.
			_, _ = p.process.Wait()
			_, _ = p.to.Close(), p.from.Close()
		}
	}
	r.listeners.Wait()
}
