package control

import "github.com/vianet/vianet/watch"

// OpEvents answers with the fabric's part of a run's timeline.
const OpEvents Op[watch.EventsRequest, watch.Events] = "events"
