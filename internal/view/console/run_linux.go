package console

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/live/inherit"
)

var forwarded = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
	unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT,
}

// Run runs a command in a node and waits for it. It takes over this process's
// signals and inherited files, so call it once and then exit. If an interrupt that
// was meant for this process kills the command, it kills this process too.
func Run(c *cluster.Cluster, node string, args []string) (exit cluster.Exit, err error) {
	var t *terminal
	var interrupted atomic.Bool
	// This runs last, when the terminal and the signals are as they were.
	defer func() {
		switch {
		case exit.Signal != unix.SIGINT:
		case t != nil && t.interrupted.Load():
			interrupt(0) // our whole group, as the terminal would have if it were not raw
		case interrupted.Load():
			interrupt(os.Getpid())
		}
	}()
	extra, err := inherit.Files(3)
	if err != nil {
		return cluster.Exit{}, err
	}
	command := cluster.Command{Node: node, Args: args, Files: append([]*os.File{os.Stdin, os.Stdout, os.Stderr}, extra...)}
	signals := catchSignals()
	defer signal.Stop(signals)
	if interactive() {
		if t, err = openTerminal(&command); err != nil {
			return cluster.Exit{}, err
		}
		defer t.close()
	}
	process, err := c.Run(command)
	if err != nil {
		return cluster.Exit{}, err
	}
	defer forwardAll(signals, &interrupted, t, process)()
	return process.Wait()
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, len(forwarded))
	for _, sig := range forwarded {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// forwardAll forwards signals until stop is called, and notes an interrupt. The terminal may be nil.
func forwardAll(signals <-chan os.Signal, interrupted *atomic.Bool, t *terminal, processes ...*cluster.Process) (stop func()) {
	ended := make(chan struct{})
	go func() {
		for {
			select {
			case sig := <-signals:
				if sig == unix.SIGINT {
					interrupted.Store(true)
				}
				forward(sig.(syscall.Signal), processes, t)
			case <-ended:
				return
			}
		}
	}()
	return func() { close(ended) }
}

// interrupt sends SIGINT to a target that includes this process. A shell takes a
// mere status of 130 to mean that the command has dealt with the interrupt, and
// goes on with its script.
func interrupt(target int) {
	if unix.Kill(target, unix.SIGINT) == nil && !signal.Ignored(unix.SIGINT) {
		time.Sleep(time.Second) // another thread may be the one to take it
	}
}

func forward(sig syscall.Signal, processes []*cluster.Process, t *terminal) {
	send := func(sig syscall.Signal) {
		for _, process := range processes {
			process.Signal(sig)
		}
	}
	switch {
	case sig == unix.SIGWINCH && t != nil:
		t.resize() // and the kernel signals whoever is in its foreground
	case sig == unix.SIGTSTP:
		// The kernel ignores SIGTSTP for a group with no parent in its session, as with a terminal.
		send(unix.SIGSTOP)
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	default:
		send(sig)
	}
}
