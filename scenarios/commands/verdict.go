package commands

import (
	"fmt"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/node"
)

// conclude fails a case that did not run what it says. In one that has failed
// already, it tells of the jobs that a halt kept from starting, which may be why.
func (r *run) conclude() {
	if r.report.Failure == nil {
		r.report.Failure = r.shortfall()
		return
	}
	_ = r.askHalts() // the watch may lag; the caller's next call fails if this did
	for _, j := range r.jobs {
		if halt := r.haltOf(j); !j.started && halt != "" {
			r.log(j.node, fmt.Sprintf("workload.commands[%d] (%s) never started%s", j.index, j.Run[0], halt))
		}
	}
}

// shortfall returns nil if every job has started, and some foreground one has finished.
func (r *run) shortfall() *node.Failure {
	foreground := slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool { return j.Background })
	if !slices.ContainsFunc(foreground, func(j *job) bool { return j.state == exited }) {
		return foreground[0].failure(node.Signal, "is on a node that has crashed for good, and no other command finished")
	}
	for _, j := range r.jobs {
		if !j.started {
			return j.failure(node.Error, "never started"+r.haltOf(j)+
				"\nhint: give it a 'ready', so that the rules wait for it, or give the rule a later 'at'")
		}
	}
	return nil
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
