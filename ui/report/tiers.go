package report

import (
	"strings"

	"github.com/vianet/vianet/topology"
)

// tiers is the structure that a layout follows: the nodes hang from the switches
// of tier 0, and those from the switches of tier 1.
type tiers struct {
	*topology.Topology
	neighbours [][]topology.Vertex
	// tier is by vertex, and -1 for a node.
	tier     []int
	switches [][]topology.Vertex // by tier
}

func newTiers(t *topology.Topology, shape string) *tiers {
	vertices := len(t.Hosts) + len(t.Switches)
	s := &tiers{Topology: t, neighbours: make([][]topology.Vertex, vertices), tier: make([]int, vertices)}
	for _, c := range t.Cables {
		a, b := c.Ends[0], c.Ends[1]
		s.neighbours[a], s.neighbours[b] = append(s.neighbours[a], b), append(s.neighbours[b], a)
	}
	for host := range t.Hosts {
		s.tier[host] = -1
	}
	switch name, _, _ := strings.Cut(strings.ToLower(shape), ","); strings.TrimSpace(name) {
	case "leaf-spine", "fat-tree":
		// Some of their lowest switches may have no nodes, but their cables all lead upwards.
		for _, c := range t.Cables {
			s.tier[c.Ends[1]] = s.tier[c.Ends[0]] + 1
		}
	default:
		s.rankByDistance()
	}
	for v := len(t.Hosts); v < vertices; v++ {
		for len(s.switches) <= s.tier[v] {
			s.switches = append(s.switches, nil)
		}
		s.switches[s.tier[v]] = append(s.switches[s.tier[v]], topology.Vertex(v))
	}
	return s
}

// rankByDistance puts each switch as far up as it is from the nearest node.
func (s *tiers) rankByDistance() {
	ranked := make([]bool, len(s.tier))
	var queue []topology.Vertex
	for host := range s.Hosts {
		ranked[host], queue = true, append(queue, topology.Vertex(host))
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, v := range s.neighbours[queue[0]] {
			if !ranked[v] {
				ranked[v], s.tier[v], queue = true, s.tier[queue[0]]+1, append(queue, v)
			}
		}
	}
}

// below returns a switch's neighbours in lower tiers.
func (s *tiers) below(v topology.Vertex) (lower []topology.Vertex) {
	for _, other := range s.neighbours[v] {
		if s.tier[other] < s.tier[v] {
			lower = append(lower, other)
		}
	}
	return lower
}

// slots counts the nodes, and the switches of tier 0 that have none.
func (s *tiers) slots() (n int) {
	for _, v := range s.switches[0] {
		n += max(len(s.below(v)), 1)
	}
	return n
}

func (s *tiers) isTree() bool { return len(s.Cables) == len(s.tier)-1 }

// across returns how far along its tier each vertex is, from 0 to 1. A switch of
// tier 0 gets a slot for each of its nodes, unless evenly is set, which spaces the switches equally.
func (s *tiers) across(evenly bool) []float64 {
	along := make([]float64, len(s.tier))
	slots, used := float64(s.slots()), 0.0
	for tier, switches := range s.switches {
		for i, v := range switches {
			switch lower := s.below(v); {
			case tier == 0 && !evenly:
				for j, host := range lower {
					along[host] = (used + float64(j) + 0.5) / slots
				}
				own := float64(max(len(lower), 1))
				along[v], used = (used+own/2)/slots, used+own
			case tier > 0 && s.isTree():
				for _, child := range lower {
					along[v] += along[child] / float64(len(lower))
				}
			default:
				along[v] = (float64(i) + 0.5) / float64(len(switches))
			}
		}
	}
	return along
}

// sideways reports whether any link joins two switches of a tier, and whether
// any of those would pass behind a third.
func (s *tiers) sideways() (some, far bool) {
	place := make([]int, len(s.tier))
	for _, switches := range s.switches {
		for i, v := range switches {
			place[v] = i
		}
	}
	for _, c := range s.Cables {
		if a, b := c.Ends[0], c.Ends[1]; s.tier[a] == s.tier[b] {
			some, far = true, far || max(place[a]-place[b], place[b]-place[a]) > 1
		}
	}
	return some, far
}
