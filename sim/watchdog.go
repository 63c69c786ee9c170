package sim

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/vianet/vianet/node"
)

// The watchdog counts ticks of the real clock rather than time,
// so that suspending the process does not set it off.
const (
	tick = 250 * time.Millisecond
	// A task is stuck once it has been blocked for blockedTicks, or has kept the
	// simulator to itself, however busily, for busyTicks.
	blockedTicks = 4
	busyTicks    = 120
)

// traceLock guards the fabric's counters and trace. The loop holds it, except while a task runs, and a task
// takes it to send. So the watchdog can read the trace of a run whose stuck task may wake at any moment. It is
// disabled in a run with no trace.
type traceLock struct {
	enabled bool
	mu      sync.Mutex
}

func (c *traceLock) lock() {
	if c.enabled {
		c.mu.Lock()
	}
}

func (c *traceLock) unlock() {
	if c.enabled {
		c.mu.Unlock()
	}
}

// runGuarded runs the simulation on a goroutine that can be given up, since a task
// that blocks outside the simulator takes that goroutine with it.
func (s *simulation) runGuarded(ctx context.Context) (Result, error) {
	done := make(chan Result, 1)
	go s.loop(done)

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var suspect *task
	for silent := 0; ; {
		select {
		case result := <-done:
			if s.abandoned.Load() {
				return Result{}, ctx.Err()
			}
			return result, nil
		case <-ticker.C:
		}
		if ctx.Err() != nil {
			s.abandoned.Store(true)
		}
		// Time spent waiting for a viewer or for a slow reader of the log, such as a pager, does not count against the
		// task.
		silent++
		if s.gate != nil && s.gate.Held() || s.logging.Load() && ctx.Err() == nil {
			silent = 0
		}
		if t := s.entered.Swap(nil); t != nil {
			suspect, silent = t, 0
		}
		if suspect == nil || silent < blockedTicks {
			continue
		}
		stack, blocked := taskStack(*s.loopID.Load())
		if (blocked || stack != "" && (silent >= busyTicks || ctx.Err() != nil)) && s.traceLock.mu.TryLock() {
			defer s.traceLock.mu.Unlock()
			return s.giveUp(suspect, stack), ctx.Err()
		}
	}
}

// giveUp abandons the run to a stuck task, and returns the result so far. The caller holds traceLock.
func (s *simulation) giveUp(t *task, stack string) Result {
	s.abandoned.Store(true)
	detail := fmt.Sprintf("%s does not return to the simulator; use package node's tasks, locks and clock\n%s", t.name, stack)
	report := node.Report{Failure: &node.Failure{Kind: node.Stuck, Node: t.machine.name, Detail: detail}}
	if !s.traceLock.enabled {
		return Result{Report: report}
	}
	report.Elapsed = s.now.Sub(0)
	return s.result(report)
}

func (s *simulation) loop(done chan<- Result) {
	// A task that calls runtime.Goexit, as testing.T's Fatal does, ends this goroutine too.
	finished := false
	defer func() {
		if t := s.current; !finished {
			t.machine.Fail(&node.Failure{Kind: node.Exit, Node: t.machine.name, Detail: t.name + " called runtime.Goexit"})
			go s.loop(done)
		}
	}()
	id := goroutineID()
	s.loopID.Store(&id)
	s.traceLock.lock()
	result := s.run()
	s.traceLock.unlock()
	done <- result
	finished = true
}

func goroutineID() string {
	var buffer [40]byte
	return strings.Fields(string(buffer[:runtime.Stack(buffer[:], false)]))[1]
}

// taskStack finds the one task of the given loop that is not suspended, and
// reports whether it waits for something that only another goroutine or the
// real clock could bring.
func taskStack(loopID string) (stack string, blocked bool) {
	buffer := make([]byte, 64<<20)
	for stack := range strings.SplitSeq(string(buffer[:runtime.Stack(buffer, true)]), "\n\n") {
		_, state, _ := strings.Cut(stack, "[")
		if !strings.Contains(stack, " in goroutine "+loopID+"\n") || strings.HasPrefix(state, "coroutine") {
			continue
		}
		for _, wait := range []string{"chan ", "select", "sleep", "sync."} {
			blocked = blocked || strings.HasPrefix(state, wait)
		}
		return stack, blocked
	}
	return "", false
}
