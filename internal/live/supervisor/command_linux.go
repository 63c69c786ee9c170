package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/watch"
)

// maxDescriptor is the highest that Linux allows by default, as fs.nr_open.
const maxDescriptor = 1<<20 - 1

func (s *supervisor) run(call *control.Call, asked control.RunRequest) (none watch.Halt, err error) {
	node, err := s.localNode(asked.Node)
	if err != nil {
		return none, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return none, err
	}
	defer null.Close()
	program := machine.Program{
		Path:      string(asked.Path),
		Args:      control.Convert[string](asked.Args),
		Env:       s.environment(asked),
		Dir:       string(asked.Dir),
		Umask:     asked.Umask,
		Files:     []*os.File{null, null, null},
		Terminal:  asked.Terminal,
		Contained: asked.Contained,
		Client:    call.PID,
		Courtesy:  machine.CourtesyAmong(len(s.nodes), runtime.NumCPU()),
		IsGo:      len(asked.Path) == 0,
	}
	if err := placeFiles(&program, asked.Descriptors, call.Files); err != nil {
		return none, err
	}
	s.halts.mu.RLock()
	defer s.halts.mu.RUnlock()
	halt := s.halts.nodes[asked.Node]
	if halt.Health != faults.Running {
		return halt, nil
	}
	process, err := s.reaper.Start(s.nodes[node], program)
	if err == nil {
		call.Then = func() { s.attend(call.Conn, process, asked, halt.Crashes) }
	}
	return halt, err
}

func (s *supervisor) environment(asked control.RunRequest) []string {
	// Of a repeated variable, Environ keeps the last.
	return (&exec.Cmd{Env: append(control.Convert[string](asked.Env),
		control.EnvCluster+"="+s.name,
		control.EnvNode+"="+asked.Node,
		control.EnvNodes+"="+strings.Join(topology.HostNames(s.layout.Hosts), ","),
		fmt.Sprintf("%s=%d", control.EnvSeed, *cmp.Or(asked.Seed, new(s.seed.Load()))),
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

// attend passes signals to a process, kills it if its client goes, and reports its end.
// Crashes is how many its node had had when it started.
func (s *supervisor) attend(client *net.UnixConn, process *machine.Process, asked control.RunRequest, crashes int) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for {
			signal, _, err := control.Receive[syscall.Signal](client)
			if err != nil {
				_ = process.Close() // nothing more can be done about what will not die
				process.Signal(syscall.SIGKILL)
				return
			}
			process.Signal(signal)
		}
	}()
	status := <-process.Exited
	exit := control.Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit.Signal = status.Signal()
	}
	if halts, _ := s.halts.current(); halts[asked.Node].Crashes != crashes {
		exit.CrashedBy = halts[asked.Node].CrashedBy
	}
	_ = control.Send(client, exit) // the client may have gone
	if asked.Contained {
		<-closed
	}
}
