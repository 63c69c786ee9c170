package cluster

import (
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/control"
	"github.com/vianet/vianet/watch"
)

const opStatus control.Op[control.None, statusReply] = "status"

// statusReply adds the rules themselves, which the JSON of a Status leaves out.
type statusReply struct {
	Status Status
	Rules  []faults.Rule
}

type (
	// Status is a cluster at one instant. A simulation has one too.
	Status = watch.Status
	// NodeStatus is one node of a Status.
	NodeStatus = watch.NodeStatus
	// LinkStatus is one link of a Status.
	LinkStatus = watch.LinkStatus
)

// Status reads the kernel's drop counters first, so unplanned loss is current.
func (c *Cluster) Status() (Status, error) {
	reply, err := opStatus.Call(c.address, control.None{})
	c.complete(&reply.Status, reply.Rules)
	return reply.Status, err
}

// complete adds what a status lacks as it comes from the supervisor.
func (c *Cluster) complete(status *Status, rules []faults.Rule) {
	status.PID = c.PID()
	for i, rule := range rules {
		status.Rules[i].Rule = rule
	}
}
