package watch

import (
	"time"

	"github.com/vianet/vianet/trace"
)

// An EventsRequest asks a live cluster for its part of a run's timeline. The
// cluster keeps events from a run's First request until its Last.
type EventsRequest struct{ First, Last bool }

// Events are what rules, nodes and connections have done since the last EventsRequest.
type Events struct {
	// Events have times that count from Epoch, which only the first answer gives.
	Events trace.Events
	Epoch  time.Time
	// Begun is set if the rules have begun since the first request. Origin, also from Epoch, is when.
	Begun  bool
	Origin time.Duration
}
