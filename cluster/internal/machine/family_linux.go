package machine

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/control"
)

// These are for a process that hangs in the kernel, and so does not obey its signal.
const (
	deathPatience = 10 * time.Second
	stopPatience  = 5 * time.Second
)

// A family is the processes that are in any of some namespaces, which are by
// their names in /proc/PID/ns. A daemon leaves its parent, group and session
// behind, and may overwrite its environment, but stays in its family.
type family map[string]*os.File

// newFamily returns that of the calling thread's future children. Their mark is
// a copy of the UTS namespace, which is cheap and holds only the host name.
func newFamily() (family, error) {
	if err := unix.Unshare(unix.CLONE_NEWUTS); err != nil {
		return nil, fmt.Errorf("new UTS namespace: %w", err)
	}
	held, err := holdNamespaces("uts")
	if err != nil {
		return nil, err
	}
	return family{"uts": held[0]}, nil
}

func (f family) close() { control.CloseAll(slices.Collect(maps.Values(f))) }

func (n *Node) family() family {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.rest == nil {
		return nil // it has never run a program
	}
	return family{"net": n.network, "mnt": n.rest[0], "ipc": n.rest[2]}
}

// Pause returns when every process in the node has stopped. A parent has stopped
// before its children do, or it would see them stop, as a shell does its jobs.
func (n *Node) Pause() error {
	f, seen := n.family(), map[int]bool{}
	for deadline := time.Now().Add(stopPatience); ; {
		pids, err := f.members()
		if pids = slices.DeleteFunc(pids, func(pid int) bool { return seen[pid] }); err != nil || len(pids) == 0 {
			return err
		}
		var generation []int
		for _, pid := range pids {
			stopped, parent := describe(pid)
			if slices.Contains(pids, parent) {
				continue
			}
			// One that somebody else has stopped is theirs to resume.
			if seen[pid] = true; !stopped {
				_ = unix.Kill(pid, unix.SIGSTOP) // it may have exited
				generation = append(generation, pid)
			}
		}
		n.paused = append(n.paused, generation...)
		// The threads of a process run on until the one that got the signal has had a turn.
		for slices.ContainsFunc(generation, awake) && time.Now().Before(deadline) {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// describe returns zeros for a process that has gone.
func describe(pid int) (stopped bool, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	// The name, which comes before these, may hold anything.
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return state == "T", parent
}

// awake reports whether any thread of a process is running or in a sleep that a signal ends.
func awake(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	return slices.ContainsFunc(threads, func(path string) bool {
		status, _ := os.ReadFile(path) // the thread may have exited
		return bytes.Contains(status, []byte("\nState:\tR")) || bytes.Contains(status, []byte("\nState:\tS"))
	})
}

// Resume lets the processes that Pause stopped go on, children first.
func (n *Node) Resume() error {
	members, err := n.family().members()
	for _, pid := range slices.Backward(n.paused) {
		// The number of one that was killed meanwhile may be another's by now.
		if err != nil || slices.Contains(members, pid) {
			_ = unix.Kill(pid, unix.SIGCONT) // it may have exited
		}
	}
	n.paused = nil
	return err
}

// Crash returns when every process in the node has gone, and the kernel has
// nothing left to send for them.
func (n *Node) Crash() error {
	n.paused = nil
	return errors.Join(n.family().kill(), n.forgetConnections())
}

// signal repeats until no member is new, to catch the children of those that were forking.
func (f family) signal(sig unix.Signal) error {
	for signalled := map[int]bool{}; ; {
		pids, err := f.members()
		if pids = slices.DeleteFunc(pids, func(pid int) bool { return signalled[pid] }); err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			signalled[pid] = true
			_ = unix.Kill(pid, sig) // it may have exited
		}
	}
}

// kill stops all members first, so that none can act on the death of another.
func (f family) kill() error {
	if err := f.signal(unix.SIGSTOP); err != nil {
		return err
	}
	pids, err := f.members()
	var dying []int
	for _, pid := range pids {
		// A process leaves its namespaces before its sockets are closed, so only a pidfd tells when it has gone.
		if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
			dying = append(dying, pidfd)
		}
		_ = unix.Kill(pid, unix.SIGKILL) // it may have exited
	}
	deadline := time.Now().Add(deathPatience)
	for _, pidfd := range dying {
		err = errors.Join(err, awaitDeath(pidfd, deadline), unix.Close(pidfd))
	}
	return err
}

func awaitDeath(pidfd int, deadline time.Time) error {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, int(max(time.Until(deadline).Milliseconds(), 0)))
		if ready == 0 && err == nil {
			return fmt.Errorf("a process is still there %v after it was killed", deathPatience)
		} else if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("poll", err)
		}
	}
}

// members lists the family, in the order of /proc.
func (f family) members() (pids []int, err error) {
	namespaces := map[string]fs.FileInfo{}
	for kind, file := range f {
		if namespaces[kind], err = file.Stat(); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		// The supervisor's threads visit every node.
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 && inAny("/proc/"+entry.Name(), namespaces) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func inAny(process string, namespaces map[string]fs.FileInfo) bool {
	for kind, wanted := range namespaces {
		its, err := os.Stat(process + "/ns/" + kind)
		if err != nil {
			// Its first thread may have exited before the others.
			threads, _ := filepath.Glob(process + "/task/*/ns/" + kind)
			for i := 0; i < len(threads) && err != nil; i++ {
				its, err = os.Stat(threads[i])
			}
		}
		if err == nil && os.SameFile(its, wanted) {
			return true
		}
	}
	return false
}
