package search

import (
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func used() usage {
	var self, children unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &self) // it fails only on bad arguments
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &children)
	processor := self.Utime.Nano() + self.Stime.Nano() + children.Utime.Nano() + children.Stime.Nano()
	return usage{time.Duration(processor), int64(children.Maxrss) << 10} //nolint:unconvert // it has 32 bits on some machines
}

// availableMemory returns how many bytes the machine has to spare, within the limits of this process's cgroups.
func availableMemory() int64 {
	var available int64
	_, _ = fmt.Sscan(textAfter("/proc/meminfo", "MemAvailable:"), &available) // zero means one job
	available <<= 10
	group, _, _ := strings.Cut(textAfter("/proc/self/cgroup", "0::"), "\n")
	for group = path.Join("/sys/fs/cgroup", group); strings.HasPrefix(group, "/sys/fs/cgroup"); group = path.Dir(group) {
		var limit int64
		if _, err := fmt.Sscan(textAfter(group+"/memory.max", ""), &limit); err == nil {
			available = min(available, limit)
		}
	}
	return available
}

// textAfter returns what follows a label in a file, or "" if either is missing.
func textAfter(file, label string) string {
	data, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(data), label)
	return rest
}
