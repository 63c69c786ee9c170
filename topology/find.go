package topology

import (
	"fmt"
	"slices"

	"github.com/vianet/vianet/internal/base/text"
)

// HostNames returns the names of the hosts, in order.
func HostNames(hosts []Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

// FindNode returns the index of a name among the nodes of a cluster. The error suggests a similar name.
func FindNode(cluster string, nodes []string, name string) (int, error) {
	if i := slices.Index(nodes, name); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("cluster %q has no node %s\n  hint: %s", cluster, text.Quote(name), text.Suggest(name, nodes))
}
