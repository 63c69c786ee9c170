package machine

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/live/control"
)

// Program says what to start.
type Program struct {
	Path      string
	Args, Env []string
	Dir       string
	Umask     int
	// Files become descriptors 0, 1 and so on. A nil one is closed.
	Files []*os.File
	// Terminal makes descriptor 0 the controlling terminal.
	Terminal bool
	// Contained lets Close find all that the program starts.
	Contained bool
	// Client is the process that asks, or 0. If a contained program started it,
	// this one is contained with that.
	Client   int
	Courtesy Courtesy
	// IsGo is set for a client's own executable.
	IsGo bool
}

// Reaper starts processes, and waits for them and for every orphan. PID 1 can
// have only one, and no other code that waits.
type Reaper struct {
	mu      sync.Mutex
	running map[int]*Process

	// containing guards contained and their guests. It is held while a guest starts,
	// so that none slips past Close.
	containing sync.Mutex
	contained  map[*Process]struct{}
	// families counts those that have been made, for their marks.
	families mark
}

// Process is a program that leads its own process group.
type Process struct {
	// Exited receives the status once.
	Exited chan syscall.WaitStatus
	pid    int
	node   *Node
	reaper *Reaper
	// families is nil unless the program is contained. It has one for its own node,
	// and one for each other where it has had the supervisor start a guest.
	families map[*Node]*family
}

// NewReaper starts reaping, for the life of the process.
func NewReaper() *Reaper {
	r := &Reaper{running: map[int]*Process{}, contained: map[*Process]struct{}{}}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)
	go func() {
		for range deaths {
			for r.reap() {
			}
		}
	}()
	return r
}

func (r *Reaper) reap() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	var status syscall.WaitStatus
	pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
	if p, ours := r.running[pid]; ours {
		delete(r.running, pid)
		p.Exited <- status
	}
	return pid > 0
}

// Start starts a program in a node.
func (r *Reaper) Start(node *Node, program Program) (*Process, error) {
	// Only a terminal needs a session of its own. The kernel may schedule each session
	// as a group, and a poller's yield does little for a process in another.
	attributes := &syscall.ProcAttr{Env: program.Env, Sys: &syscall.SysProcAttr{Setsid: program.Terminal, Setpgid: !program.Terminal, Setctty: program.Terminal}}
	for _, file := range program.Files {
		attributes.Files = append(attributes.Files, file.Fd())
	}
	p := &Process{Exited: make(chan syscall.WaitStatus, 1), node: node, reaper: r}
	err := node.enter(func() (err error) {
		unix.Umask(program.Umask) // this thread's alone, like its directory
		program.Courtesy.show(program.IsGo)
		if err := unix.Chdir(program.Dir); err != nil {
			return fmt.Errorf("cannot enter %s in node %s: %w", text.Printable(program.Dir), node.Host.Name, err)
		}
		r.containing.Lock()
		defer r.containing.Unlock()
		host := p
		if program.Contained {
			p.families = map[*Node]*family{}
		} else {
			host = r.container(program.Client)
		}
		inherited := node.mark
		if host != nil {
			if inherited, err = host.admit(node); err != nil {
				return err
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		defer inherited.bequeath()()
		if p.pid, err = syscall.ForkExec(program.Path, program.Args, attributes); err != nil {
			return startError(program.Args[0], err)
		}
		r.running[p.pid] = p
		if program.Contained {
			r.contained[p] = struct{}{}
		}
		return nil
	})
	if err != nil {
		for _, f := range p.families {
			f.close()
		}
	}
	return p, err
}

// container returns the contained program that a process belongs to, or nil.
func (r *Reaper) container(pid int) *Process {
	for p := range r.contained {
		for _, f := range p.families {
			if has, err := f.test(); err == nil && has(pid) {
				return p
			}
		}
	}
	return nil
}

// admit contains with p the future children of the calling thread, which is in
// node. It returns the mark that they must be given.
func (p *Process) admit(node *Node) (mark, error) {
	if f := p.families[node]; f != nil {
		return f.first, join(f.namespaces["uts"])
	}
	p.reaper.families++
	f, err := newFamily(node.mark + 1 + p.reaper.families%programMarks)
	if err != nil {
		return 0, err
	}
	p.families[node] = f
	return f.first, nil
}

// Close kills what is left of a contained program, and returns when it has gone.
func (p *Process) Close() (err error) {
	if p.families == nil {
		return nil
	}
	p.reaper.containing.Lock()
	defer p.reaper.containing.Unlock()
	// The program goes before its guests, or it could act on their deaths. A guest
	// that is asked for meanwhile finds its client gone, and is killed for that.
	err = p.families[p.node].kill()
	for node, f := range p.families {
		if node != p.node {
			err = errors.Join(err, f.kill())
		}
		f.close()
	}
	delete(p.reaper.contained, p)
	return err
}

func startError(name string, err error) error {
	kind := control.ErrNotExecutable
	switch {
	case errors.Is(err, unix.ENOENT):
		kind = control.ErrNoProgram
	case errors.Is(err, unix.EBADF), errors.Is(err, unix.EMFILE):
		return errors.New("the command's descriptors do not fit the cluster's limit on open files\n" +
			"  hint: raise it with 'ulimit -n', and start the cluster again")
	}
	return control.Mark(kind, "cannot run %s: %v", text.Printable(name), err)
}

// Signal signals the process's group, as a terminal would. It does nothing once
// the process has exited, so what that left running is safe.
func (p *Process) Signal(sig syscall.Signal) {
	p.reaper.mu.Lock()
	defer p.reaper.mu.Unlock()
	if p.reaper.running[p.pid] == p {
		_ = unix.Kill(-p.pid, sig) // the only error left is a signal that does not exist
	}
}
