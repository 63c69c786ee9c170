package main

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// timeCommand runs a command, with its output sent to standard error. The peak
// is that of the largest process that was waited for.
func timeCommand(args []string) (readings, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return readings{
		"seconds":    time.Since(began).Seconds(),
		"peak_bytes": float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024,
	}, nil
}
