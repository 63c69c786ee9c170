package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/number"
)

// A state is the worst that happened to a link or a node.
type state int

const (
	plain state = iota
	affected
	lost
	halted
	failed
)

// String returns the class that colours it.
func (s state) String() string {
	return [...]string{"plain", "affected", "lost", "halted", "failed"}[s]
}

const maxKeyItems = 6

// marks holds the state of each link, node and switch after a run.
type marks struct {
	cables, vertices []state
	// Key says in words what each colour marks, since a large diagram has no room to.
	Key []keyLine
}

type keyLine struct {
	State state
	Text  string
}

// newMarks ignores nodes and links that the topology lacks. A cluster that was already up may have more than the case.
func newMarks(t *topology.Topology, run scenarios.CaseResult) *marks {
	m := &marks{cables: make([]state, len(t.Cables)), vertices: make([]state, len(t.Hosts)+len(t.Switches))}
	markNodes := func(s state, names []string) []string {
		for _, name := range names {
			if host, known := t.Index(name); known {
				m.vertices[host] = max(m.vertices[host], s)
			}
		}
		return names
	}
	markLink := func(s state, ends []string) string {
		if cable, known := t.CableBetween(ends[0], ends[1]); known {
			m.cables[cable] = max(m.cables[cable], s)
		}
		return ends[0] + "–" + ends[1]
	}
	if f := run.Failure; f != nil && f.Node != "" {
		m.explain(failed, "Failed", markNodes(failed, []string{f.Node}))
	}
	var stopped, isolated, cut []string
	for _, s := range run.Rules {
		if r := s.Rule; r.At <= run.Elapsed {
			stopped = append(stopped, markNodes(halted, slices.Concat(r.Crash, r.Pause))...)
			isolated = append(isolated, markNodes(halted, r.Isolate)...)
			if len(r.Down) > 0 {
				cut = append(cut, markLink(lost, r.Down))
			}
		}
	}
	m.explain(halted, "Crashed or paused", slices.Compact(slices.Sorted(slices.Values(stopped))))
	m.explain(halted, "Isolated", slices.Compact(slices.Sorted(slices.Values(isolated))))
	m.explain(lost, "Taken down", slices.Compact(slices.Sorted(slices.Values(cut))))

	links := cmp.Or(run.Trace, &trace.Trace{}).Links
	worst := func(s state, frames func(trace.Link) uint64) (items []string) {
		for _, l := range slices.SortedStableFunc(slices.Values(links), func(a, b trace.Link) int { return cmp.Compare(frames(b), frames(a)) }) {
			if n := frames(l); n > 0 {
				items = append(items, markLink(s, l.Ends[:])+" ("+number.Grouped(n)+")")
			}
		}
		return items
	}
	m.explain(lost, "Lost frames", worst(lost, func(l trace.Link) uint64 { return l.Lost }))
	m.explain(affected, "Delayed or changed frames", worst(affected, func(l trace.Link) uint64 { return l.Affected }))
	return m
}

func (m *marks) explain(s state, what string, items []string) {
	if more := len(items) - maxKeyItems; more > 0 {
		items = append(items[:maxKeyItems], "and "+number.Grouped(uint64(more))+" more")
	}
	if len(items) > 0 {
		m.Key = append(m.Key, keyLine{s, what + ": " + strings.Join(items, ", ")})
	}
}
