package search

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
)

const (
	// busyPercent is the share of the processors that live runs may take. Faults make programs work harder.
	busyPercent = 70
	// maxJobs bounds the default number of jobs.
	maxJobs = 48
	// probes is how many runs with no faults must pass side by side.
	probes = 4
)

// usage is what this process and the children that it has waited for have used.
type usage struct {
	processor time.Duration
	// largest is the peak memory of the largest child, in bytes.
	largest int64
}

// slots admits live runs. It spaces their starts, since starting is when most programs work hardest.
type slots struct {
	taken chan struct{}
	gap   time.Duration

	mu   sync.Mutex
	last time.Time
}

func newSlots(jobs int, gap time.Duration) *slots {
	return &slots{taken: make(chan struct{}, jobs), gap: gap}
}

// run runs a case once a slot is free.
func (s *slots) run(ctx context.Context, c scenarios.Case, options scenarios.Options) (scenarios.CaseResult, error) {
	s.taken <- struct{}{} // if ctx ends, so do the runs that hold the slots
	defer func() { <-s.taken }()
	s.mu.Lock()
	select {
	case <-time.After(time.Until(s.last.Add(s.gap))):
		s.last = time.Now()
	case <-ctx.Done():
	}
	s.mu.Unlock()
	return c.Run(ctx, options)
}

// measure runs a case by itself, and notes the processor time that it takes.
func (s *searcher) measure(ctx context.Context, t *trial, options scenarios.Options) (err error) {
	before := used()
	t.run, err = t.Run(ctx, options)
	s.cost = used()
	s.cost.processor -= before.processor
	return err
}

// chooseJobs decides how many live runs go side by side, from a measured run with no faults that passed.
func (s *searcher) chooseJobs(ctx context.Context, clean *trial) error {
	cores := runtime.GOMAXPROCS(0)
	processes := int64(1) // the supervisor
	for _, command := range clean.Workload.Commands {
		processes += int64(len(command.Nodes))
	}
	processes = max(processes, int64(1+len(clean.Topology.Nodes)))
	jobs := cmp.Or(s.Jobs, affordableJobs(cores, clean.run.Wall, s.cost.processor, availableMemory(), processes*s.cost.largest))
	s.result.Jobs = 1
	if jobs == 1 {
		return nil
	}
	crowded := newSlots(jobs, min(s.cost.processor/time.Duration(3*cores), clean.run.Wall/time.Duration(jobs)))
	why, err := s.whyOneJob(ctx, clean.Case, crowded)
	if s.result.WhyOneJob = why; why != "" {
		s.note("Running one at a time: " + why + ".")
	} else if err == nil {
		s.result.Jobs, s.slots = jobs, crowded
	}
	return err
}

// affordableJobs returns how many runs fit in the processors, and in half of the available memory.
func affordableJobs(cores int, wall, processor time.Duration, available, memory int64) int {
	byProcessor := int64(wall) * int64(cores) / 100 * busyPercent / int64(max(processor, 1))
	return int(max(min(byProcessor, available/2/max(memory, 1), maxJobs), 1))
}

// whyOneJob returns why runs of a case cannot go side by side, or "" if they can. Live runs share the host's
// files, so a program with a fixed pid file cannot.
func (s *searcher) whyOneJob(ctx context.Context, clean scenarios.Case, crowded *slots) (why string, err error) {
	raw := func(n topology.Node) bool { return n.Device != "" }
	switch {
	case s.Run.Cluster != "":
		return "the runs share one cluster", nil
	case slices.ContainsFunc(clean.Topology.Nodes, raw):
		return "the runs share a real interface", nil
	}
	count := min(cap(crowded.taken), probes)
	try := func(t *trial) (err error) {
		t.run, err = crowded.run(ctx, t.Case, s.Run)
		t.hit = t.run.Failure != nil
		return err
	}
	failed, err := first(slices.Values(slices.Repeat([]scenarios.Case{clean}, count)), count, try, func(*trial) {})
	if failed != nil {
		summary, _, _ := strings.Cut(failed.run.Failure.Error(), "\n")
		why = fmt.Sprintf("with no faults it passes alone, but fails when %d run side by side, perhaps because they share a file (%s)",
			count, text.Printable(summary))
	}
	return why, err
}

// workers returns how many trials to make at once, if each takes so many runs.
func (s *searcher) workers(runs int) int {
	if !s.Run.Live {
		return runtime.GOMAXPROCS(0)
	}
	return (cap(s.slots.taken) + runs - 1) / runs
}

// quietJobs is how many live runs count as little else running.
func (s *searcher) quietJobs() int { return (cap(s.slots.taken) + 2) / 3 }
