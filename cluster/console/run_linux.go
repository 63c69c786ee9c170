package console

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/cluster/internal/inherit"
)

var forwarded = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
	unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT,
}

// Run runs a command in a node and waits for it. It takes over this process's
// signals and inherited files, so call it once and then exit.
func Run(c *cluster.Cluster, node string, args []string) (cluster.Exit, error) {
	extra, err := inherit.Files(3)
	if err != nil {
		return cluster.Exit{}, err
	}
	command := cluster.Command{Node: node, Args: args, Files: append([]*os.File{os.Stdin, os.Stdout, os.Stderr}, extra...)}
	signals := make(chan os.Signal, len(forwarded))
	for _, sig := range forwarded {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	var t *terminal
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
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		for {
			select {
			case sig := <-signals:
				forward(sig.(syscall.Signal), process, t)
			case <-ended:
				return
			}
		}
	}()
	return process.Wait()
}

func forward(sig syscall.Signal, process *cluster.Process, t *terminal) {
	switch {
	case sig == unix.SIGWINCH && t != nil:
		t.resize() // and the kernel signals whoever is in its foreground
	case sig == unix.SIGTSTP:
		// The kernel ignores SIGTSTP for a group with no parent in its session.
		process.Signal(unix.SIGSTOP)
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	default:
		process.Signal(sig)
	}
}
