package topology

import "github.com/vianet/vianet/internal/base/mix"

// maxTableWords bounds a Router's tables to 64 MiB.
const maxTableWords = 16 << 20

// A Router finds the paths with the fewest hops. It works out those to a switch
// when it is first asked for them, and is not safe for concurrent use.
type Router struct {
	topology *Topology
	down     map[int]bool
	tables   []*table // by destination switch
	words    int
}

// table holds each switch's first hops on its shortest paths to one switch.
type table struct {
	starts []int32 // into hops, by switch, and one more for the end
	hops   []Hop
}

func (t *table) from(index int) []Hop { return t.hops[t.starts[index]:t.starts[index+1]] }

// NewRouter returns a router that avoids the cables with the given indices.
func NewRouter(t *Topology, down map[int]bool) *Router { return &Router{topology: t, down: down} }

// Next returns the hop that a frame takes from a switch towards a host, or
// false if there is no path. Frames with the same flow take the same path.
func (r *Router) Next(at Vertex, host int, flow uint64) (Hop, bool) {
	t := r.topology
	uplink := t.uplinks[host]
	if len(r.down) > 0 && r.down[uplink.Cable()] {
		return noHop, false
	}
	last := t.Target(uplink)
	if last == at {
		return uplink.Reverse(), true
	}
	switch hops := r.tableTo(last).from(t.switchIndex(at)); len(hops) {
	case 0:
		return noHop, false
	case 1:
		return hops[0], true
	default:
		// The hash includes the switch. With one hash for all, the flows that took one path here would all take
		// the same path at the next switch too.
		return hops[mix.Pair(flow, uint64(at))%uint64(len(hops))], true
	}
}

func (r *Router) tableTo(last Vertex) *table {
	index := r.topology.switchIndex(last)
	if r.tables != nil && r.tables[index] != nil {
		return r.tables[index]
	}
	if r.tables == nil || r.words > maxTableWords {
		r.tables, r.words = make([]*table, len(r.topology.Switches)), 0
	}
	found := r.search(last)
	r.tables[index] = found
	r.words += len(found.starts) + len(found.hops)
	return found
}

// search is a breadth-first search from last. It stops once it has reached every switch, which in a mesh
// skips nearly all the links.
func (r *Router) search(last Vertex) *table {
	t := r.topology
	levels := make([]int32, len(t.Switches)) // 0 until reached
	levels[t.switchIndex(last)] = 1
	reached := append(make([]int, 0, len(levels)), t.switchIndex(last))
	outward := make([]Hop, 0, len(levels))
	for done, level := 0, int32(2); done < len(reached) && len(reached) < len(levels); level++ {
		for end := len(reached); done < end; done++ {
			for _, hop := range t.trunks[reached[done]] {
				next := t.switchIndex(t.Target(hop))
				if levels[next] != 0 && levels[next] != level || r.down[hop.Cable()] {
					continue
				}
				if levels[next] == 0 {
					levels[next], reached = level, append(reached, next)
				}
				outward = append(outward, hop)
			}
		}
	}
	return t.reverse(outward)
}

// reverse turns hops round, and sorts them by the switch that they then leave.
func (t *Topology) reverse(outward []Hop) *table {
	result := &table{starts: make([]int32, len(t.Switches)+1), hops: make([]Hop, len(outward))}
	for _, hop := range outward {
		result.starts[t.switchIndex(t.Target(hop))]++
	}
	for i := range t.Switches {
		result.starts[i+1] += result.starts[i]
	}
	for _, hop := range outward {
		start := &result.starts[t.switchIndex(t.Target(hop))]
		*start--
		result.hops[*start] = hop.Reverse()
	}
	return result
}
