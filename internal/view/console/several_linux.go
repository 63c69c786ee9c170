package console

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/base/output"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/topology"
)

// lineBytes is the length from which an unfinished line is printed in pieces.
const lineBytes = 64 << 10

// RunSeveral runs a command in each of some nodes, side by side, and starts each line of their output
// with the node's name. It returns how the first of them in the list that failed ended, and says on
// standard error where it failed. Like Run, it takes over this process's signals.
func RunSeveral(c *cluster.Cluster, nodes, args []string) (first cluster.Exit, err error) {
	if err := checkSeveral(c, nodes, args); err != nil {
		return first, err
	}
	var interrupted atomic.Bool
	defer func() {
		if first.Signal == unix.SIGINT && interrupted.Load() {
			interrupt(os.Getpid())
		}
	}()
	signals := catchSignals()
	defer signal.Stop(signals)
	var prefixed prefixer
	defer prefixed.close()
	var processes []*cluster.Process
	for _, node := range nodes {
		process, err := prefixed.start(c, node, args)
		if err != nil {
			for _, started := range processes {
				started.Close()
			}
			return first, err
		}
		processes = append(processes, process)
	}
	defer forwardAll(signals, &interrupted, nil, processes...)()
	var failures string
	for i, process := range processes {
		exit, err := process.Wait()
		if err != nil {
			return first, err
		}
		if exit.CrashedBy != "" {
			failures += fmt.Sprintf("vianet: the command died when rule %s crashed node %s\n", text.Quote(exit.CrashedBy), nodes[i])
		} else if exit.Status() != 0 {
			failures += fmt.Sprintf("vianet: the command exited with status %d in %s\n", exit.Status(), nodes[i])
		}
		if first.Status() == 0 {
			first = cluster.Exit{Code: exit.Code, Signal: exit.Signal}
		}
	}
	prefixed.close()
	fmt.Fprint(os.Stderr, failures)
	return first, nil
}

// checkSeveral finds mistakes before the command has started anywhere.
func checkSeveral(c *cluster.Cluster, nodes, args []string) error {
	if len(args) == 0 {
		return errors.New("several nodes cannot share a shell\n  hint: give a command, or one node")
	}
	status, err := c.Status()
	if err != nil {
		return err
	}
	var names []string
	for _, n := range status.Nodes {
		names = append(names, n.Name)
	}
	for i, node := range nodes {
		if _, err := topology.FindNode(c.Name(), names, node); err != nil {
			return err
		}
		if slices.Contains(nodes[:i], node) {
			return fmt.Errorf("node %s is named twice", node)
		}
	}
	return nil
}

// A prefixer merges the output of several commands, a whole line at a time.
type prefixer struct {
	streams []*stream
	// printing covers both outputs, since they may be one pipe.
	printing sync.Mutex
}

// A stream is the standard output or error of one command.
type stream struct {
	node       string
	pipe       *output.Pipe
	to         *os.File
	printing   *sync.Mutex
	unfinished []byte
}

func (p *prefixer) start(c *cluster.Cluster, node string, args []string) (*cluster.Process, error) {
	command := cluster.Command{Node: node, Args: args, Files: []*os.File{nil}}
	for _, to := range []*os.File{os.Stdout, os.Stderr} {
		s := &stream{node: node, to: to, printing: &p.printing}
		pipe, file, err := output.NewPipe(s.write)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		s.pipe, p.streams, command.Files = pipe, append(p.streams, s), append(command.Files, file)
	}
	return c.Run(command)
}

// close prints the rest of the output. Later calls do nothing.
func (p *prefixer) close() {
	for _, s := range p.streams {
		s.pipe.Close()
		if len(s.unfinished) > 0 {
			s.write([]byte("\n"))
		}
	}
	p.streams = nil
}

func (s *stream) write(data []byte) {
	var lines []byte
	for piece := range bytes.Lines(data) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		s.unfinished = append(s.unfinished, piece...)
		if ended || len(s.unfinished) >= lineBytes {
			lines, s.unfinished = fmt.Appendf(lines, "%s: %s\n", s.node, s.unfinished), s.unfinished[:0]
		}
	}
	s.printing.Lock()
	defer s.printing.Unlock()
	_, _ = s.to.Write(lines) // a broken pipe ends this process, and the commands with it
}
