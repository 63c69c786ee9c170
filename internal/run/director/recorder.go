package director

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/run/timeline"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

const (
	// maxPending is how many events may wait to be merged with the fabric's.
	maxPending = 4096
	// mergeEvery is how often they are merged while somebody follows the run.
	mergeEvery = 50 * time.Millisecond
)

// A recorder keeps the timeline of a live run. The fabric's events are in another process, so the
// workload's wait here until the fabric has been asked for all that came before them. It is
// safe for concurrent use.
type recorder struct {
	cluster Cluster
	follow  func(trace.Event)
	start   time.Time

	mu      sync.Mutex
	pending trace.Events
	kept    timeline.Timeline
	// Times count from start. epoch is when the fabric's clock was zero, and origin is when the rules began.
	epoch, origin, latest time.Duration
	begun, ended          bool
	err                   error
}

// KeepTimeline starts the run's timeline. Follow, if set, takes each event soon after it happens, one at a time.
func (d *Director) KeepTimeline(follow func(trace.Event)) {
	r := &recorder{cluster: d.cluster, follow: follow, start: time.Now()}
	r.merge(watch.EventsRequest{First: true})
	d.recorder = r
	if follow != nil {
		d.Go(func() { r.mergeUntil(d.run.Done()) })
	}
}

// Record adds an event to the timeline, at the present time.
func (d *Director) Record(e trace.Event) {
	r := d.recorder
	if r == nil {
		return
	}
	e.At = time.Since(r.start)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	r.pending = append(r.pending, e)
	if len(r.pending) >= maxPending {
		r.merge(watch.EventsRequest{})
	}
}

func (r *recorder) mergeUntil(done <-chan struct{}) {
	ticker := time.NewTicker(mergeEvery)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			r.mu.Lock()
			if !r.ended {
				r.merge(watch.EventsRequest{})
			}
			r.mu.Unlock()
		}
	}
}

// merge moves the pending events and the fabric's to the timeline. The caller holds mu.
func (r *recorder) merge(request watch.EventsRequest) {
	var answer watch.Events
	if r.err == nil {
		answer, r.err = r.cluster.TakeEvents(request)
		if r.err != nil {
			r.pending = append(r.pending, trace.Event{At: time.Since(r.start), Kind: trace.Note, Text: "the cluster's events are missing from here on: " + r.err.Error()})
		}
	}
	if request.First {
		r.epoch = answer.Epoch.Sub(r.start)
	}
	if answer.Begun {
		r.begun, r.origin = true, r.epoch+answer.Origin
	}
	for _, e := range answer.Events {
		e.At += r.epoch
		r.pending = append(r.pending, e)
	}
	slices.SortStableFunc(r.pending, func(a, b trace.Event) int { return cmp.Compare(a.At, b.At) })
	for _, e := range r.pending {
		r.keep(e)
	}
	r.pending = r.pending[:0]
}

func (r *recorder) keep(e trace.Event) {
	r.latest = max(r.latest, e.At) // the fabric dates a frame from when it was sent, and may read it later
	e.At = r.latest
	r.kept.Add(e)
	if r.follow == nil {
		return
	}
	if e.At -= r.origin; !r.begun || e.At < 0 {
		e.At = trace.StartUp
	}
	r.follow(e)
}

// EndTimeline adds the failure to the timeline, and puts that in the Report. Later events and calls are ignored.
func (d *Director) EndTimeline() {
	r := d.recorder
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	r.merge(watch.EventsRequest{Last: true})
	if d.Report.Failure != nil {
		e := timeline.Failed(d.Report.Failure)
		e.At = time.Since(r.start)
		r.keep(e)
	}
	r.ended, d.Report.Timeline = true, r.kept.Events(r.origin)
}
