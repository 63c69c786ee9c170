package cli

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/live/attach"
)

// DestinationNode returns the name of the node that ssh would reach at a destination.
// An unknown one comes back as it is, for the cluster to refuse.
func DestinationNode(c *cluster.Cluster, destination string) (string, error) {
	host := destination[strings.LastIndex(destination, "@")+1:]
	address, _ := netip.ParseAddr(host) // a name gives the invalid address
	switch {
	case host == "localhost" || address.IsLoopback():
		return localNode(c)
	case !address.IsValid():
		return host, nil
	}
	status, err := c.Status()
	for _, n := range status.Nodes {
		if n.IP == address || n.IPv6 == address {
			return n.Name, nil
		}
	}
	return host, err
}

func localNode(c *cluster.Cluster) (string, error) {
	if c.PID() != 1 {
		return "", errors.New("localhost is a node only from inside that node\n  hint: name the node")
	}
	attachment, err := attach.Self()
	if err != nil {
		return "", err
	}
	defer attachment.Close()
	return attachment.Node, nil
}
