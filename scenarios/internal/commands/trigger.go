package commands

import (
	"slices"

	"github.com/vianet/vianet/faults"
)

// feedTriggers passes each line of the commands to the rules' triggers, after the timeline has had it.
func (r *run) feedTriggers(jobs []*job) {
	if !slices.ContainsFunc(r.config.Faults, faults.Rule.Triggered) {
		return
	}
	for _, j := range jobs {
		record := j.log.lines.take
		j.log.lines.take = func(line string) {
			if record != nil {
				record(line)
			}
			if err := r.Trigger(j.node, line); err != nil {
				// The director may be waiting for this line, and so cannot take the error yet.
				r.Go(func() { r.Post(func() error { return err }) })
			}
		}
	}
}
