package commands

import (
	"fmt"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/node"
)

// conclude reports what crashes and pauses kept from running. After a failure,
// it logs the jobs that never started, since they may be the cause.
func (r *run) conclude() {
	for _, j := range r.jobs {
		if !j.Background && j.state != exited && r.downForGood(j) && !slices.Contains(r.Report.Unfinished, j.node) {
			r.Report.Unfinished = append(r.Report.Unfinished, j.node)
		}
	}
	if r.Report.Failure == nil {
		r.Report.Incomplete = r.whyIncomplete()
		return
	}
	_ = r.RefreshHalts() // if this fails, so does the caller's next call
	for _, j := range r.jobs {
		if halt := r.haltSuffix(j); !j.started && halt != "" {
			r.Note(j.node, j.label()+" never started"+halt)
		}
	}
}

// whyIncomplete returns "" if every job has started, and each foreground command has finished on some node.
func (r *run) whyIncomplete() string {
	finished := map[int]bool{}
	for _, j := range r.jobs {
		finished[j.index] = finished[j.index] || j.state == exited
	}
	for _, j := range r.jobs {
		if !j.started {
			return j.label() + " never started on " + j.node + r.haltSuffix(j) +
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

// failTimeout blames the first job that the run waits for.
func (r *run) failTimeout() {
	what, blamed := "finished", r.awaited
	if !r.Begun() {
		what, blamed = "ready", r.unready
	}
	what = fmt.Sprintf("is not %s after %v", what, r.config.Timeout)
	if r.Begun() && r.steered() {
		r.Report.Failure = &node.Failure{Kind: node.Timeout, Detail: "the run " + what}
		return
	}
	j := r.jobs[max(slices.IndexFunc(r.jobs, blamed), 0)]
	r.Report.Failure = j.failure(node.Timeout, what+r.haltSuffix(j))
}

// haltSuffix returns the end of a sentence about a job whose node is halted, or nothing.
func (r *run) haltSuffix(j *job) string {
	switch health := r.Halt(j.node).Health; {
	case health.Down():
		return ", and its node is down"
	case health == faults.Paused:
		return ", and its node is paused"
	}
	return ""
}
