package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/live/control"
)

// deathPatience is for a process that hangs in the kernel, and so does not die.
const deathPatience = 10 * time.Second

// A mark is a number that a process inherits, and keeps in whatever namespaces
// it makes. It travels as the soft limit on file locks, which Linux has not
// enforced since 2.4.25. Its upper half tells the node, and its lower half the
// contained program, if any.
type mark uint64

const programMarks mark = math.MaxUint32

// bequeath gives the mark to the children that this process has, from whichever
// thread, until restore is called. PAM may copy the limits of PID 1, so it must not stay.
func (m mark) bequeath() (restore func()) {
	var usual unix.Rlimit
	// This fails under a hard limit, which leaves the namespaces to go by.
	if unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, &usual) != nil {
		return func() {}
	}
	return func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &usual) } // it raises no hard limit
}

// markOf returns 0, which is no family's, for a process that has gone.
func markOf(pid int) mark {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return mark(limit.Cur)
}

// A family is the processes that have any of some marks, or are in any of some
// namespaces. A daemon leaves its parent, group and session behind, and may
// overwrite its environment. A sandbox leaves its namespaces, and su may reset its
// limits. Each of them stays in its family.
type family struct {
	first, last mark
	// namespaces are by their names in /proc/PID/ns.
	namespaces map[string]*os.File
}

// newFamily returns that of the calling thread's future children, which must be
// given the mark. They get a copy of the UTS namespace, which is cheap and holds
// only the host name.
func newFamily(m mark) (*family, error) {
	if err := unix.Unshare(unix.CLONE_NEWUTS); err != nil {
		return nil, fmt.Errorf("new UTS namespace: %w", err)
	}
	held, err := holdNamespaces("uts")
	if err != nil {
		return nil, err
	}
	return &family{m, m, map[string]*os.File{"uts": held[0]}}, nil
}

func (f *family) close() { control.CloseAll(slices.Collect(maps.Values(f.namespaces))) }

func (n *Node) family() *family {
	n.mu.Lock()
	defer n.mu.Unlock()
	f := &family{first: n.mark, last: n.mark + programMarks}
	if n.rest != nil { // or else it has never run a program
		f.namespaces = map[string]*os.File{"net": n.network, "mnt": n.rest[0], "ipc": n.rest[2]}
	}
	return f
}

// signal repeats until no member is new, to catch the children of those that were forking.
func (f *family) signal(sig unix.Signal) error {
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
func (f *family) kill() error {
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
func (f *family) members() (pids []int, err error) {
	has, err := f.test()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); has(pid) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// test returns a function that reports whether a process is of the family.
func (f *family) test() (has func(pid int) bool, err error) {
	namespaces := map[string]fs.FileInfo{}
	for kind, file := range f.namespaces {
		if namespaces[kind], err = file.Stat(); err != nil {
			return nil, err
		}
	}
	return func(pid int) bool {
		if pid <= 1 {
			return false // the supervisor visits every node, and bears every mark in turn
		}
		m := markOf(pid)
		return f.first <= m && m <= f.last || inAny(pid, namespaces)
	}, nil
}

func inAny(pid int, namespaces map[string]fs.FileInfo) bool {
	for kind, wanted := range namespaces {
		if os.SameFile(namespaceOf(pid, kind), wanted) {
			return true
		}
	}
	return false
}

// namespaceOf returns nil for a process that has gone.
func namespaceOf(pid int, kind string) fs.FileInfo {
	process := "/proc/" + strconv.Itoa(pid)
	namespace, err := os.Stat(process + "/ns/" + kind)
	if err != nil {
		// Its first thread may have exited before the others.
		threads, _ := filepath.Glob(process + "/task/*/ns/" + kind)
		for i := 0; i < len(threads) && err != nil; i++ {
			namespace, err = os.Stat(threads[i])
		}
	}
	return namespace
}

// NodeOf returns the node that a process runs in, or nil. That is the one whose
// network it uses or, if it has made a network of its own, the one that it came from.
func NodeOf(nodes []*Node, pid int) *Node {
	if pid <= 1 {
		return nil
	}
	network := namespaceOf(pid, "net")
	for _, n := range nodes {
		// A remote node has no namespace, which is an error here.
		if its, err := n.network.Stat(); err == nil && os.SameFile(its, network) {
			return n
		}
	}
	for _, n := range nodes {
		if has, err := n.family().test(); err == nil && has(pid) {
			return n
		}
	}
	return nil
}
