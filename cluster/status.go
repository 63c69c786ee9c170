package cluster

import (
	"fmt"
	"regexp"

	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/watch"
)

type (
	// Status is a cluster at one instant. A simulation has one too.
	Status = watch.Status
	// NodeStatus is one node of a Status.
	NodeStatus = watch.NodeStatus
	// LinkStatus is one link of a Status.
	LinkStatus = watch.LinkStatus
)

// Status reads the kernel's drop counters first, so unplanned loss is current.
func (c *Cluster) Status() (Status, error) { return c.status(control.StatusRequest{}) }

// RunStatus is Status for the end of a run that has a Lease. Its Rules also list
// those that were removed during the run, and say which connections never appeared.
func (c *Cluster) RunStatus() (Status, error) { return c.status(control.StatusRequest{EndOfRun: true}) }

func (c *Cluster) status(asked control.StatusRequest) (Status, error) {
	reply, err := control.OpStatus.Call(c.address, asked)
	if err != nil {
		return Status{}, err
	}
	return reply.Unpack(c.address).Status, nil
}

// numeral matches the names that the C library takes for IPv4 addresses, as inet_aton(3) does.
var numeral = regexp.MustCompile(`^([0-9]+|0x[0-9a-f]+)$`)

// Unresolvable returns the first node that IP programs cannot reach by its name,
// if there is one, and a warning of one line. VI programs are not affected.
func Unresolvable(status Status) (node, warning string) {
	for _, n := range status.Nodes {
		if numeral.MatchString(n.Name) {
			return n.Name, fmt.Sprintf("IP programs take a name such as %q for an address, and will not reach that node by it; "+
				"give them %s, or start such names with a letter, as in n%[1]s", n.Name, n.IP)
		}
	}
	return "", ""
}
