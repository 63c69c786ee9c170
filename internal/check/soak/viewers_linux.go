package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/vianet/vianet/watch"
)

// attachViewer returns when the viewer has left again.
func (r *run) attachViewer() error {
	pause(2 * r.pace)
	r.checker.update(func() { r.checker.totals.viewers++ })
	command := oneOf("", "capture -w -", "capture --json --faulted", "top --json --interval 100ms", "top")
	if command == "" {
		return r.viewFeed()
	}
	if err := r.viewWith(exec.Command(r.vianet(), strings.Fields(command)...), command == "top"); err != nil {
		return fmt.Errorf("vianet %s: %w", command, err)
	}
	return nil
}

func (r *run) viewFeed() error {
	feed, err := r.cluster.Watch(watch.Options{Most: oneOf(0, 100), Keep: oneOf(0, 128), Snapshots: true})
	if err != nil {
		return err
	}
	_, readErr := feed.Read()
	pause(10 * r.pace)
	_, err = feed.Snapshot()
	return errors.Join(readErr, err, feed.Close())
}

// viewWith runs a viewer, and then interrupts it, kills it, or first leaves it stopped for a while.
func (r *run) viewWith(viewer *exec.Cmd, onTerminal bool) error {
	var stderr strings.Builder
	viewer.Stderr, viewer.Env = &stderr, append(os.Environ(), "TERM=xterm-256color")
	output, err := startViewer(viewer, onTerminal)
	if err != nil {
		return err
	}
	defer output.Close()
	go io.Copy(io.Discard, output) //nolint:errcheck // it ends with the viewer
	pause(15 * r.pace)
	ending := oneOf(syscall.SIGINT, syscall.SIGKILL, syscall.SIGSTOP)
	_ = viewer.Process.Signal(ending) // if it has ended already, Wait says how
	limit := waitTimeout
	if ending == syscall.SIGSTOP {
		limit = 10 * r.pace
	}
	defer time.AfterFunc(limit, func() { _ = viewer.Process.Kill() }).Stop()
	err = viewer.Wait()
	status, _ := viewer.ProcessState.Sys().(syscall.WaitStatus)
	interrupted := err == nil || status.Signal() == syscall.SIGINT || status.ExitStatus() == 128+int(syscall.SIGINT)
	if ending == syscall.SIGINT && interrupted || ending != syscall.SIGINT && status.Signal() == syscall.SIGKILL {
		return nil
	}
	return fmt.Errorf("after the signal %q it ended with %v\n%s", ending, viewer.ProcessState, &stderr)
}

// startViewer makes sure that the viewer dies with the soak, even while it is stopped.
func startViewer(viewer *exec.Cmd, onTerminal bool) (output io.ReadCloser, err error) {
	viewer.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: onTerminal, Pdeathsig: syscall.SIGKILL}
	if onTerminal {
		return pty.StartWithAttrs(viewer, &pty.Winsize{Rows: 40, Cols: 120}, viewer.SysProcAttr)
	}
	if output, err = viewer.StdoutPipe(); err != nil {
		return nil, err
	}
	return output, viewer.Start()
}
