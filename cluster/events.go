package cluster

import (
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/watch"
)

// TakeEvents returns the cluster's part of a timeline. It is for the one run that uses the cluster.
func (c *Cluster) TakeEvents(request watch.EventsRequest) (watch.Events, error) {
	return control.OpEvents.Call(c.address, request)
}
