package commands

import (
	"fmt"
	"path/filepath"

	"github.com/vianet/vianet/trace"
)

// addToTimeline has the lines of new jobs recorded, and names each job: by its program, and by its
// place in the workload too if its node runs that program twice.
func (r *run) addToTimeline(jobs []*job) {
	uses := map[[2]string]int{}
	for _, j := range r.jobs {
		uses[[2]string{j.node, filepath.Base(j.Run[0])}]++
	}
	for _, j := range jobs {
		j.name = filepath.Base(j.Run[0])
		if uses[[2]string{j.node, j.name}] > 1 {
			j.name += fmt.Sprintf("[%d]", j.index)
		}
		j.log.lines.take = func(line string) { r.record(j, trace.Log, line) }
	}
}

func (r *run) record(j *job, kind trace.Kind, text string) {
	r.Record(trace.Event{Node: j.node, Command: j.name, Kind: kind, Text: text})
}

// endTimeline ends the timeline with all that the commands have written so far.
func (r *run) endTimeline() {
	keepsFiles := (r.Report.Failure != nil || r.config.KeepFiles) && !r.config.Discard
	for _, j := range r.jobs {
		if truncated := j.log.drain(); truncated && keepsFiles {
			r.Note(j.node, j.label()+" printed so much that only the end of its output is kept")
		}
	}
	r.EndTimeline()
}

// probe checks whether a job that is starting up is ready.
func (r *run) probe(j *job) error {
	err := j.probe(r.cluster)
	if j.ready {
		r.record(j, trace.Ready, "is ready")
	}
	return err
}
