package faults

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/topology"
)

// ValidateOn is [Rule.Validate], and also checks that the cluster has every node
// and link that the rule names.
func (r *Rule) ValidateOn(cluster *topology.Topology) error {
	if err := r.Validate(); err != nil {
		return err
	}
	for i, group := range r.Partition {
		if err := checkNodes(cluster, "partition"+yamldoc.Index(i), group); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkNodes(cluster, "from", r.From),
		checkNodes(cluster, "to", r.To),
		checkNodes(cluster, "between", r.Between),
		checkLink(cluster, "link", r.Link),
		checkLink(cluster, "down", r.Down),
	)
}

func checkNodes(cluster *topology.Topology, key string, names []string) error {
	for i, name := range names {
		if _, known := cluster.Index(name); known {
			continue
		}
		if len(names) > 1 {
			key += yamldoc.Index(i)
		}
		if slices.Contains(cluster.Switches, name) {
			return yamldoc.Errorf(key, "%s is a switch, not a node", name).Hintf(`name nodes here; "link" and "down" take switches`)
		}
		return yamldoc.Errorf(key, "there is no node %s", text.Quote(name)).Hintf("%s", text.Suggest(name, cluster.NodeNames()))
	}
	return nil
}

func checkLink(cluster *topology.Topology, key string, ends []string) error {
	if len(ends) == 0 {
		return nil
	}
	if _, linked := cluster.CableBetween(ends[0], ends[1]); linked {
		return nil
	}
	names := append(cluster.NodeNames(), cluster.Switches...)
	for i, end := range ends {
		if !slices.Contains(names, end) {
			return yamldoc.Errorf(key+yamldoc.Index(i), "there is no node or switch %s", text.Quote(end)).
				Hintf("%s", text.Suggest(end, names))
		}
	}
	neighbours := slices.DeleteFunc(names, func(name string) bool {
		_, linked := cluster.CableBetween(ends[0], name)
		return !linked
	})
	return yamldoc.Errorf(key, "no link joins %s and %s", ends[0], ends[1]).
		Hintf("for the other end of a link of %s, %s", ends[0], text.Suggest("", neighbours))
}
