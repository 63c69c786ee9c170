package commands

import (
	"fmt"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/node"
)

// conclude notes what halts kept the case from running. In one that has failed,
// it tells of the jobs that never started, which may be why.
func (r *run) conclude() {
	for _, j := range r.jobs {
		if !j.Background && j.state != exited && r.excused(j) && !slices.Contains(r.report.Unfinished, j.node) {
			r.report.Unfinished = append(r.report.Unfinished, j.node)
		}
	}
	if r.report.Failure == nil {
		r.report.Incomplete = r.shortfall()
		return
	}
	_ = r.askHalts() // the watch may lag; the caller's next call fails if this did
	for _, j := range r.jobs {
		if halt := r.haltOf(j); !j.started && halt != "" {
			r.log(j.node, j.label()+" never started"+halt)
		}
	}
}

// shortfall returns nothing if every job has started, and each foreground command has finished on some node.
func (r *run) shortfall() string {
	finished := map[int]bool{}
	for _, j := range r.jobs {
		finished[j.index] = finished[j.index] || j.state == exited
	}
	for _, j := range r.jobs {
		if !j.started {
			return j.label() + " never started on " + j.node + r.haltOf(j) +
				"\nhint: give it a 'ready', so that the rules wait for it, or give the rule a later 'at'"
		}
		if !j.Background && !finished[j.index] {
			return j.label() + " finished on none of its nodes, which crashed for good" +
				"\nhint: give the crash a 'for', or mark the command as 'background' if it checks nothing"
		}
	}
	return ""
}

func (j *job) label() string {
	return fmt.Sprintf("workload.commands[%d] (%s)", j.index, text.Printable(j.Run[0]))
}

// timeOut blames the first job that the run waits for.
func (r *run) timeOut() {
	what, blamed := "finished", r.awaited
	if !r.begun {
		what, blamed = "ready", r.unready
	}
	what = fmt.Sprintf("is not %s after %v", what, r.Timeout)
	j := r.jobs[max(slices.IndexFunc(r.jobs, blamed), 0)]
	r.report.Failure = j.failure(node.Timeout, what+r.haltOf(j))
}

// haltOf returns the end of a sentence about a job whose node is halted, or nothing.
func (r *run) haltOf(j *job) string {
	switch health := r.halts[j.node].Health; {
	case health.Down():
		return ", and its node is down"
	case health == faults.Paused:
		return ", and its node is paused"
	}
	return ""
}

func (r *run) log(name, line string) {
	if r.Log != nil {
		r.Log(name, r.report.Elapsed, line)
	}
}
