package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/live/control"
)

// Command is a program to run in a node, as the caller's user.
type Command struct {
	Node string
	// Args starts with the program, which is looked up in the caller's PATH.
	Args []string
	// Self runs the caller's own executable, even if it has been deleted, and
	// leaves Args[0] as just its name.
	Self bool
	// Env is the caller's if nil. VIANET_CLUSTER, VIANET_NODE, VIANET_NODES (the
	// names, with commas between) and VIANET_SEED are added.
	Env []string
	// Dir is the caller's if empty.
	Dir string
	// Files become descriptors 0, 1, 2 and so on, and stay the caller's. A nil
	// or missing one is /dev/null among the first three, and closed after them.
	Files []*os.File
	// Terminal makes the first file the command's controlling terminal.
	Terminal bool
	// Contained kills everything that the command starts, even a daemon, when
	// the Process is closed or the caller dies.
	Contained bool
	// Seed, if set, is VIANET_SEED in place of the cluster's.
	Seed *uint64
}

// Exit says how a process ended.
type Exit struct {
	Code int
	// Signal is what killed the process, or 0.
	Signal syscall.Signal
	// CrashedBy names the rule, if the process died in a crash of its node.
	CrashedBy string
}

// Status returns the exit status as a shell gives it.
func (e Exit) Status() int {
	if e.Signal != 0 {
		return 128 + int(e.Signal)
	}
	return e.Code
}

// Process is a command that has started. It leads a process group, which is
// killed if the caller dies first. What it leaves running when it exits goes on
// until the cluster is down, unless the command is Contained.
type Process struct {
	// Crashes is how often its node had crashed when it started.
	Crashes int

	address *control.Address
	conn    *net.UnixConn
	wait    func() (Exit, error)
	mu      sync.Mutex // keeps messages whole
}

// Run starts a command. The error is ErrNoProgram or ErrNotExecutable if the
// program is to blame, and ErrHalted if a rule is.
func (c *Cluster) Run(command Command) (*Process, error) {
	request, err := command.request()
	if err != nil {
		return nil, err
	}
	var files []*os.File
	for descriptor, file := range command.Files {
		if file != nil {
			files = append(files, file)
			request.Descriptors = append(request.Descriptors, descriptor)
		}
	}
	if command.Self {
		executable, err := os.Open(control.Self)
		if err != nil {
			return nil, err
		}
		defer executable.Close()
		files = append(files, executable)
	}
	halt, conn, _, err := control.OpRun.Open(c.address, request, files...)
	if err != nil {
		return nil, err
	}
	if halt.Health != faults.Running {
		return nil, errors.Join(haltedError(halt, command.Node), conn.Close())
	}
	p := &Process{Crashes: halt.Crashes, address: c.address, conn: conn, wait: sync.OnceValues(func() (exit Exit, err error) {
		if !command.Contained {
			defer conn.Close()
		}
		err = c.address.Await(context.Background(), conn, func() (err error) {
			exit, _, err = control.Receive[Exit](conn)
			return err
		})
		return exit, err
	})}
	// This also keeps the garbage collector from closing conn, which would kill a process that nobody waits for.
	go p.Wait() //nolint:errcheck // the caller's Wait returns it
	return p, nil
}

// Wait waits for the process to end. The error is ErrNotUp if the cluster ended
// first, and ErrSilent if its supervisor stays stopped.
func (p *Process) Wait() (Exit, error) { return p.wait() }

// Close kills the process, and all that is left of a Contained command, and
// returns when they have gone.
func (p *Process) Close() {
	// Each of these fails only if the process or its cluster has gone already, or the cluster does not answer.
	_ = p.conn.CloseWrite()
	_ = p.address.AwaitPrompt(p.conn, func() error {
		_, _ = p.wait()
		control.AwaitHangUp(p.conn)
		return nil
	})
	_ = p.conn.Close()
}

// Signal signals the process's group. It does nothing once the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = control.Send(p.conn, control.ProcessRequest{Signal: signal}) // Wait tells why it failed
}

// Detach lets a Contained command outlive the caller, who can then no longer wait for it or close it. The
// cluster goes on reading output, a pipe that stays the caller's to close, and appends that to the file log.
// A file that reaches 32 MiB replaces the one with ".old" added to its name.
func (p *Process) Detach(output *os.File, log string) error {
	log, err := filepath.Abs(log)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.address.Lost(control.Send(p.conn, control.ProcessRequest{Log: []byte(log)}, output)), p.conn.Close())
}

func (command Command) request() (control.RunRequest, error) {
	if len(command.Args) == 0 {
		return control.RunRequest{}, errors.New("the command is empty")
	}
	path, err := command.path()
	if err != nil {
		return control.RunRequest{}, err
	}
	dir, err := filepath.Abs(command.Dir)
	if err != nil {
		return control.RunRequest{}, fmt.Errorf("find the working directory: %w", err)
	}
	umask, err := currentUmask()
	return control.RunRequest{
		Node:      command.Node,
		Path:      []byte(path),
		Dir:       []byte(dir),
		Args:      control.Convert[[]byte](command.Args),
		Env:       control.Convert[[]byte]((&exec.Cmd{Env: command.Env, Dir: command.Dir}).Environ()),
		Umask:     umask,
		Terminal:  command.Terminal,
		Contained: command.Contained,
		Seed:      command.Seed,
	}, err
}

// path leaves a name with a slash for the kernel to find from Dir.
func (command Command) path() (string, error) {
	name := command.Args[0]
	if command.Self {
		return "", nil
	}
	if strings.Contains(name, "/") {
		return name, nil
	}
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", control.Mark(ErrNoProgram, "cannot run %s: it is not in PATH", text.Quote(name))
	}
	return filepath.Abs(path)
}

// currentUmask reads /proc, since umask(2) can tell the mask only by changing it
// under other threads.
func currentUmask() (umask int, err error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\nUmask:")
	_, err = fmt.Sscanf(rest, "%o", &umask)
	return umask, err
}
