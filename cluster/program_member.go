package cluster

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/vianet/vianet/internal/live/runproto"
	"github.com/vianet/vianet/internal/run/timeline"
)

// exitTimeout is how long a finished program gets to exit. It cannot exit if its node is paused just then.
const exitTimeout = 2 * time.Second

// member is one node of a programRun.
type member struct {
	// process is nil until it starts, and from a crash until it starts again.
	process  *Process
	to, from *os.File
	starts   int
	stored   []byte
	finished bool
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
	r.Record(timeline.Started(r.program.Nodes[index]))
	m := &r.members[index]
	m.process, m.to, m.from = process, to, from
	r.Go(func() { r.receive(index, from, process) })
	sendTo(m, runproto.Start{
		Args: r.program.Args, Nodes: r.program.Nodes, Archs: r.archs, Seed: r.program.Seed,
		Incarnation: rand.Uint64(), Restarts: m.starts, Stored: m.stored,
	})
	m.starts++
	return nil
}

// sendTo does not wait, since a paused process reads nothing. Messages keep
// their order, as a process asks for the next only when it has read the last.
func sendTo[T runproto.Start | [][]byte](m *member, message T) {
	out := json.NewEncoder(m.to)
	go func() { _ = out.Encode(message) }() // if the process has died, receive reports how
}

// receive posts the messages of a process until it finishes, or else its exit.
func (r *programRun) receive(index int, from *os.File, process *Process) {
	defer from.Close()
	for decoder := json.NewDecoder(from); ; {
		var message runproto.Message
		if decoder.Decode(&message) != nil {
			break
		}
		if !r.Post(func() error { return r.handleMessage(index, message) }) || message.Kind == runproto.Finished {
			return
		}
	}
	exit, err := process.Wait()
	r.Post(func() error { r.handleExit(index, exit); return err })
}

// kill returns when every process has gone.
func (r *programRun) kill() {
	timeout := exitTimeout
	if !r.barrier.AllFinished() {
		timeout = 0
	}
	for _, m := range r.members {
		if m.process != nil {
			defer time.AfterFunc(timeout, func() { m.process.Signal(syscall.SIGKILL) }).Stop()
		}
	}
	for _, m := range r.members {
		if m.process != nil {
			// If this fails because the supervisor is stopped, the process is still there,
			// and only closing its pipe ends receive.
			_, _ = m.process.Wait()
			_, _ = m.to.Close(), m.from.Close()
		}
	}
}
