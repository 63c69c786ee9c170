package sim

import (
	"github.com/vianet/vianet/internal/run/timeline"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/trace"
)

// record adds an event to the timeline at the present time, after what the fabric has to tell.
func (s *simulation) record(e trace.Event) {
	if s.timeline != nil {
		s.recordFabric()
		e.At = s.now.Sub(0)
		s.keep(e)
	}
}

// recordFromTask is record for a task, which does not hold the traceLock.
func (s *simulation) recordFromTask(e trace.Event) {
	s.traceLock.lock()
	defer s.traceLock.unlock()
	s.record(e)
}

func (s *simulation) recordFabric() {
	for _, e := range s.fabric.TakeEvents(s.now) {
		s.keep(e)
	}
}

func (s *simulation) keep(e trace.Event) {
	s.timeline.Add(e)
	if s.config.Event != nil && !s.abandoned.Load() {
		s.logging.Store(true)
		defer s.logging.Store(false)
		s.config.Event(e)
	}
}

// endTimeline returns the timeline of a run that ends now.
func (s *simulation) endTimeline(failure *node.Failure) trace.Events {
	if s.timeline == nil {
		return nil
	}
	s.recordFabric()
	if failure != nil {
		s.record(timeline.Failed(failure))
	}
	return s.timeline.Events(0)
}
