package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

const (
	maxLanes = 16
	// A lane has at most one mark of a kind in each of this many columns.
	laneColumns = 200
)

// A timeline is a run's outages, a lane for each node, and its log. Like a chart's, its coordinates are percentages.
type timeline struct {
	Outages     []*outage
	MoreOutages int
	Lanes       []*nodeLane
	MoreLanes   int
	Times       []tick
	Failed      *tick
	Rows        []row
	// LeftOut counts the events that the run or the page had no room for.
	LeftOut uint64
	// Nodes are those that have rows.
	Nodes []string

	start, end time.Duration
}

// A nodeLane is what happened to one node.
type nodeLane struct {
	Node, Address string
	Bands         []band
	Marks         []eventMark
}

type band struct {
	X, Width float64
	State    state
	Label    string
}

type eventMark struct {
	X            float64
	Class, Title string
}

// newTimeline returns nil if the run has no events. Its rows take about room bytes at most.
func newTimeline(hosts []topology.Host, run scenarios.CaseResult, room int) *timeline {
	events := run.Timeline
	if len(events) == 0 {
		return nil
	}
	t := &timeline{start: min(events[0].At, 0), end: max(events[len(events)-1].At, run.Elapsed, 1)}
	step := time.Duration(max(niceStep(float64(t.end-t.start), 7), 1))
	for at := t.start / step * step; at <= t.end; at += step {
		t.Times = append(t.Times, tick{t.X(at), clock(at)})
	}
	var names []string
	nodeAt := map[string]string{}
	for _, h := range hosts {
		names, nodeAt[h.IP.String()] = append(names, h.Name), h.Name
		if h.IPv6.IsValid() {
			nodeAt[h.IPv6.String()] = h.Name
		}
	}
	all := outages(run, names)
	t.Outages, t.MoreOutages = all[:min(len(all), maxOutages)], max(len(all)-maxOutages, 0)
	rows := newRows(events, nodeAt)
	markKeyRows(rows)
	t.addLanes(hosts, rows)
	t.addRows(rows, room)
	return t
}

// X returns the place of a time on the lanes.
func (t *timeline) X(at time.Duration) float64 {
	return 100 * float64(at-t.start) / float64(t.end-t.start)
}

// Instant writes a time in seconds, as finely as the length of the run calls for.
func (t *timeline) Instant(at time.Duration) string {
	if t.end < time.Second {
		return fmt.Sprintf("%.6fs", at.Seconds())
	}
	return fmt.Sprintf("%.3fs", at.Seconds())
}

// addLanes gives lanes to the nodes that failed, then to those that the narrowest outages hit, then to those with key rows.
func (t *timeline) addLanes(hosts []topology.Host, rows []row) {
	interest := map[string]float64{}
	for _, r := range rows {
		switch {
		case r.Kind == trace.Failure:
			t.Failed = &tick{t.X(r.At), "failed at " + clock(r.At)}
			interest[r.Node] = 3
		case r.Key:
			interest[r.Node] = max(interest[r.Node], 0.5)
		}
	}
	for _, o := range t.Outages {
		sharing := map[string]float64{}
		for _, label := range o.effects {
			sharing[label]++
		}
		for name, label := range o.effects {
			interest[name] += 1 / sharing[label]
		}
	}
	chosen := slices.SortedStableFunc(slices.Values(hosts), func(a, b topology.Host) int { return cmp.Compare(interest[b.Name], interest[a.Name]) })
	chosen = chosen[:min(len(chosen), maxLanes)]
	for _, h := range hosts {
		if slices.ContainsFunc(chosen, func(c topology.Host) bool { return c.Name == h.Name }) {
			t.Lanes = append(t.Lanes, &nodeLane{h.Name, h.IP.String(), t.bands(h.Name), t.marks(h.Name, rows)})
		}
	}
	t.MoreLanes = len(hosts) - len(t.Lanes)
}

// bands joins the spans of an outage that are too close to tell apart.
func (t *timeline) bands(node string) (bands []band) {
	for _, o := range t.Outages {
		label, hit := o.effects[node]
		if !hit {
			continue
		}
		for i, s := range o.spans {
			from, to := t.X(s.from), t.X(s.to)
			if i > 0 && from-t.X(o.spans[i-1].to) < 100.0/laneColumns {
				last := &bands[len(bands)-1]
				last.Width = to - last.X
			} else {
				bands = append(bands, band{from, to - from, o.State, label})
			}
		}
	}
	return bands
}

func (t *timeline) marks(node string, rows []row) (marks []eventMark) {
	taken := map[eventMark]bool{}
	for _, r := range rows {
		if r.Node != node {
			continue
		}
		place := eventMark{X: float64(int(t.X(r.At) * laneColumns / 100)), Class: r.Class()}
		if !taken[place] {
			taken[place] = true
			marks = append(marks, eventMark{t.X(r.At), r.Class(), t.Instant(r.At) + " " + r.summary()})
		}
	}
	return marks
}

// Hue returns the angle of a node's colour. The nodes that have no lane share one.
func (t *timeline) Hue(node string) int {
	return (slices.IndexFunc(t.Lanes, func(l *nodeLane) bool { return l.Node == node })*137 + 250) % 360
}
