package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/output"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/watch"
)

// maxDescriptor is the highest that Linux allows by default, as fs.nr_open.
const maxDescriptor = 1<<20 - 1

func (s *supervisor) run(call *control.Call, request control.RunRequest) (none watch.Halt, err error) {
	node, err := s.localNode(request.Node)
	if err != nil {
		return none, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return none, err
	}
	defer null.Close()
	program := machine.Program{
		Path:      string(request.Path),
		Args:      control.Convert[string](request.Args),
		Env:       s.environment(request),
		Dir:       string(request.Dir),
		Umask:     request.Umask,
		Files:     []*os.File{null, null, null},
		Terminal:  request.Terminal,
		Contained: request.Contained,
		Client:    call.PID,
		Niceness:  machine.NicenessFor(len(s.nodes), runtime.NumCPU()),
		IsGo:      len(request.Path) == 0,
	}
	if err := placeFiles(&program, request.Descriptors, call.Files); err != nil {
		return none, err
	}
	if err := s.addNeighbours(s.nodes[node]); err != nil {
		return none, err
	}
	s.halts.mu.RLock()
	defer s.halts.mu.RUnlock()
	halt := s.halts.nodes[request.Node]
	if halt.Health != faults.Running {
		return halt, nil
	}
	process, err := s.reaper.Start(s.nodes[node], program)
	if err == nil {
		call.Then = func() { s.monitor(call.Conn, process, request, halt.Crashes) }
	}
	return halt, err
}

func (s *supervisor) environment(request control.RunRequest) []string {
	// Of a repeated variable, Environ keeps the last.
	return (&exec.Cmd{Env: append(control.Convert[string](request.Env),
		control.EnvCluster+"="+s.name,
		control.EnvNode+"="+request.Node,
		control.EnvNodes+"="+strings.Join(topology.HostNames(s.layout.Hosts), ","),
		fmt.Sprintf("%s=%d", control.EnvSeed, *cmp.Or(request.Seed, new(s.seed.Load()))),
	)}).Environ()
}

func placeFiles(program *machine.Program, descriptors []int, files []*os.File) error {
	if last := len(files) - 1; program.Path == "" && last >= 0 {
		// The child's own copy may be overwritten as its descriptors are put in place.
		program.Path, files = fmt.Sprintf("/proc/1/fd/%d", files[last].Fd()), files[:last]
	}
	if len(files) != len(descriptors) || len(program.Args) == 0 {
		return errors.New("the command arrived incomplete")
	}
	for i, descriptor := range descriptors {
		if descriptor < 0 || descriptor > maxDescriptor {
			return fmt.Errorf("a command cannot be given descriptor %d", descriptor)
		}
		for len(program.Files) <= descriptor {
			program.Files = append(program.Files, nil)
		}
		program.Files[descriptor] = files[i]
	}
	return nil
}

// monitor passes signals to a process, kills it if its client goes without detaching it, and reports its end.
// crashes is the node's count of crashes when the process started.
func (s *supervisor) monitor(client *net.UnixConn, process *machine.Process, request control.RunRequest, crashes int) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for {
			asked, files, err := control.Receive[control.ProcessRequest](client)
			if err != nil {
				_ = process.Close() // nothing more can be done about what will not die
				process.Signal(syscall.SIGKILL)
				return
			}
			if len(files) > 0 {
				go keepOutput(files[0], string(asked.Log))
				return
			}
			process.Signal(asked.Signal)
		}
	}()
	status := <-process.Exited
	exit := control.Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit.Signal = status.Signal()
	}
	if halts, _ := s.halts.current(); halts[request.Node].Crashes != crashes {
		exit.CrashedBy = halts[request.Node].CrashedBy
	}
	_ = control.Send(client, exit) // the client may have gone
	if request.Contained {
		<-closed
	}
}

// keepOutput stores what a detached process prints, until every writer has gone.
func keepOutput(pipe *os.File, path string) {
	defer pipe.Close()
	if spool := (&output.Spool{Path: path}); spool.Open() == nil {
		_, _ = io.Copy(spool, pipe) // nobody is left to hear of an error
		_ = spool.Close()
	}
	_, _ = io.Copy(io.Discard, pipe) // a full disk must not block or kill the process
}
