// Package search looks for the faults that make a case fail, and cuts them to
// the few that matter.
package search

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
)

// Options say how to search. The zero value simulates 1,000 seeds.
type Options struct {
	// Run says how to run each trial. Simulated trials run side by side.
	Run scenarios.Options
	// Seeds and For end the search for a failure, whichever comes first, but not
	// its shrinking. With neither, it tries 1,000 seeds, or 100 live.
	Seeds int
	For   time.Duration
	// Exhaustive makes a hunt try every placement of up to so many faults, in place of seeds.
	Exhaustive int
	Shard      Shard
	// Trials is how many chances a live case gets to fail again. It is 3 unless set.
	Trials int
	// Progress, if set, is called by one goroutine at a time.
	Progress func(Progress)
}

// Stage is a part of a search.
type Stage uint8

// The stages, in order.
const (
	Passed    Stage = iota // the case passes with no faults
	Hunting                // Done of Total runs; Total is 0 if it is not known
	Shrinking              // Done runs, and Total faults are left
)

// Progress says how far a search has come.
type Progress struct {
	Stage       Stage
	Done, Total int
}

// Result is what a search came to.
type Result struct {
	// Runs counts the seeds or placements that a hunt covered, or the trials of a shrink.
	Runs  int  `json:"runs"`
	Found bool `json:"found"`
	// Interrupted says that the context ended the search. What it had found by then stands.
	Interrupted bool `json:"interrupted,omitzero"`
	// Incomplete says that an exhaustive hunt ran out of time.
	Incomplete bool `json:"incomplete,omitzero"`
	// Shard is the part of the hunt that this was, as "I/N".
	Shard string `json:"shard,omitzero"`
	// Idle says that a hunt that found nothing put no fault on any frame.
	Idle bool `json:"idle,omitzero"`
	// Unmatched names the rules that matched no frame in any run of a hunt that found nothing.
	Unmatched []string `json:"unmatched,omitzero"`
	// Inconclusive counts the live runs that failed during unplanned loss, and so prove nothing.
	Inconclusive int `json:"inconclusive,omitzero"`
	// Unfinished counts the runs in which crashes kept the checks from finishing.
	Unfinished int `json:"unfinished,omitzero"`
	*Find
}

// A Find is a failure, and the least that is known to cause it.
type Find struct {
	Seed    uint64        `json:"seed"`
	Failure *node.Failure `json:"failure"`
	// Faults remain of the Recorded ones.
	Faults   int `json:"faults"`
	Recorded int `json:"recorded"`
	// Unplaced says that the failure needs random rules or queues that could not
	// be turned into single faults, and so is not as small as it might be.
	Unplaced bool `json:"unplaced,omitzero"`
	// Unrepeatable says that the failure did not come again, and so was not shrunk.
	Unrepeatable bool `json:"unrepeatable,omitzero"`

	// Case reproduces the failure, and Run is a traced run of it.
	Case scenarios.Case       `json:"-"`
	Run  scenarios.CaseResult `json:"-"`
}

// searcher is one hunt or shrink.
type searcher struct {
	Options
	result Result
}

func newSearcher(c scenarios.Case, options Options) *searcher {
	if !options.Run.Live && options.Run.Program == nil {
		// Building the program is much of the cost of a short run, so do it once. If that fails, the first run
		// reports the error.
		options.Run.Program, _ = c.Workload.Program()
	}
	options.Run.Discard, options.Run.Keep, options.Run.Log = true, false, nil
	options.Trials = cmp.Or(options.Trials, 3)
	if !options.Run.Live {
		options.Trials = 1
	}
	if options.Progress == nil {
		options.Progress = func(Progress) {}
	}
	return &searcher{Options: options}
}

// conclude reports a cancelled ctx as Result.Interrupted, not as an error.
func (s *searcher) conclude(ctx context.Context, err error) (Result, error) {
	if ctx.Err() != nil {
		s.result.Interrupted, err = true, nil
	}
	s.result.Found = s.result.Find != nil
	return s.result, err
}

// A trial is a case that has been run.
type trial struct {
	index int
	scenarios.Case
	run scenarios.CaseResult
	hit bool
}

// first tries cases on all cores, and returns the first in their order that fails as wanted, or nil. The
// answer does not depend on the number of cores. Seen gets every trial, one at a time.
func (s *searcher) first(cases iter.Seq[scenarios.Case], try func(*trial) error, seen func(*trial)) (earliest *trial, err error) {
	next, stop := iter.Pull(cases)
	defer stop()
	var mu sync.Mutex
	taken := 0
	take := func() *trial {
		if earliest != nil || err != nil {
			return nil
		}
		c, more := next()
		taken++
		if !more {
			return nil
		}
		return &trial{index: taken - 1, Case: c}
	}
	workers := runtime.GOMAXPROCS(0)
	if s.Run.Live {
		workers = 1 // they would disturb each other's timing
	}
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for t := take(); t != nil; t = take() {
				mu.Unlock()
				failed := try(t)
				mu.Lock()
				err = cmp.Or(err, failed)
				if failed != nil {
					return
				}
				seen(t)
				if t.hit && (earliest == nil || t.index < earliest.index) {
					earliest = t
				}
			}
		})
	}
	group.Wait()
	return earliest, err
}
