package cluster

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// stop ends the supervisor with signals, which work whatever its version and
// even if it hangs. The kernel ends a PID namespace's first process last.
func (c *Cluster) stop() error {
	process, err := unix.PidfdOpen(c.address.PID, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(process) //nolint:errcheck // nothing was written
	if !c.address.Current() {
		return nil // the number has gone to another process
	}
	// SIGTERM lets it close its rings all at once, where the kernel would take
	// them one by one. SIGCONT lets a supervisor that is stopped act on it.
	for _, step := range []struct {
		signal   unix.Signal
		patience time.Duration
	}{{unix.SIGTERM, 0}, {unix.SIGCONT, 2 * time.Second}, {unix.SIGKILL, time.Minute}} {
		if err := unix.PidfdSendSignal(process, step.signal, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
			return os.NewSyscallError("pidfd_send_signal", err)
		}
		if exits(process, step.patience) {
			return nil
		}
	}
	return fmt.Errorf("cluster %q does not die\n  hint: look for a process in state D below process %d", c.Name(), c.address.PID)
}

func exits(process int, patience time.Duration) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		left := unix.NsecToTimespec(int64(time.Until(deadline)))
		if ready, _ := unix.Ppoll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, &left, nil); ready > 0 {
			return true
		}
	}
	return false
}
