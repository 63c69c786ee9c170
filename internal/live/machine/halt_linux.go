package machine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// stopPatience is for a process that hangs in the kernel, and so does not stop.
const stopPatience = 5 * time.Second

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

// Crash returns when every process in the node has gone, the kernel has nothing
// left to send for them, and what they kept in shared memory is lost.
func (n *Node) Crash() error {
	n.paused = nil
	return errors.Join(n.family().kill(), n.forgetConnections(), n.forgetIPC())
}
