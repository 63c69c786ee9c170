package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
)

const (
	maxOutages = 12
	maxNamed   = 6 // nodes in one list
)

// An outage is a rule that cut off or halted nodes, or that was in force for only a part of the run.
type outage struct {
	Name string
	Rule faults.Rule
	// What says who was affected, and Unaffected who could still reach whom.
	What, Unaffected string
	// Sides are the groups that were cut from each other or, if OneWay, the senders and the receivers.
	Sides  []string
	OneWay bool
	State  state

	spans []span
	// effects has the label of the band on each affected node's lane.
	effects map[string]string
}

// A span is one time that a rule was in force.
type span struct {
	from, to time.Duration
	ended    bool
}

// outages returns those of a run on the given nodes, in the order of their starts.
func outages(run scenarios.CaseResult, nodes []string) (all []*outage) {
	spans := map[string][]span{}
	for _, e := range run.Timeline {
		switch s := spans[e.Rule]; {
		case e.Kind == trace.RuleStart:
			spans[e.Rule] = append(s, span{from: e.At, to: max(run.Elapsed, e.At)})
		case e.Kind == trace.RuleEnd && len(s) > 0 && !s[len(s)-1].ended:
			s[len(s)-1].to, s[len(s)-1].ended = e.At, true
		}
	}
	for _, status := range run.Rules {
		o := &outage{Name: status.Name, Rule: status.Rule, State: lost, spans: spans[status.Name], effects: map[string]string{}}
		if len(o.spans) == 0 || o.Rule.Placed() {
			continue
		}
		if status.When != nil {
			o.Rule = o.Rule.ForNode(status.When.Node)
		}
		// The events of a rule that repeats often stop before the rule does.
		last := &o.spans[len(o.spans)-1]
		if o.Rule.Period > 0 && status.State != faults.Ended && last.from+o.Rule.Period < run.Elapsed {
			last.to = run.Elapsed
		}
		o.describe(nodes)
		throughout := len(o.spans) == 1 && o.spans[0].from <= 0 && !o.spans[0].ended
		if o.State != affected || !throughout {
			all = append(all, o)
		}
	}
	slices.SortStableFunc(all, func(a, b *outage) int { return cmp.Compare(a.spans[0].from, b.spans[0].from) })
	return all
}

func (o *outage) describe(nodes []string) {
	r := o.Rule
	dropsAll := r.Drop && r.Count == 0 && r.Match.IsZero()
	switch {
	case len(r.Partition) > 0:
		o.separate(r.Partition, nodes)
	case len(r.Isolate) > 0:
		o.separate([][]string{r.Isolate, without(nodes, r.Isolate)}, nodes)
	case len(r.Crash) > 0:
		o.State, o.What = halted, list(r.Crash)+" crashed"
		o.affect(r.Crash, "crashed")
	case len(r.Pause) > 0:
		o.State, o.What = halted, list(r.Pause)+" paused"
		o.affect(r.Pause, "paused")
	case len(r.Down) > 0:
		o.What = "Link between " + list(r.Down) + " down"
		o.affect(r.Down, "link down")
	case dropsAll && len(r.Between) == 2:
		o.separate([][]string{r.Between[:1], r.Between[1:]}, nodes)
	case dropsAll && len(r.From)+len(r.To) > 0 && len(r.Link) == 0:
		o.cutOneWay(r.From, r.To, nodes)
	default:
		o.State, o.What = affected, "Rule "+o.Name+" in force"
		named := slices.Concat(r.From, r.To, r.Between, r.Link)
		if len(named) == 0 {
			named = nodes
		}
		o.affect(named, o.Name)
	}
}

func (o *outage) affect(nodes []string, label string) {
	for _, name := range nodes {
		o.effects[name] = label
	}
}

func (o *outage) separate(groups [][]string, nodes []string) {
	// The smallest group comes first, as the one that is cut off.
	groups = slices.SortedStableFunc(slices.Values(groups), func(a, b []string) int { return len(a) - len(b) })
	grouped := slices.Concat(groups...)
	for _, group := range groups[:min(len(groups), maxLanes)] {
		o.affect(group, "cut off from "+list(without(grouped, group)))
	}
	for _, group := range groups[:min(len(groups), maxNamed)] {
		o.Sides = append(o.Sides, list(group))
	}
	o.What = o.Sides[0] + " " + o.effects[groups[0][0]]
	if len(groups) > 2 {
		o.What = fmt.Sprintf("%d groups cut off from each other", len(groups))
	}
	if len(grouped) > len(groups) {
		o.Unaffected = "Nodes in the same box were not cut from each other. "
	}
	if rest := without(nodes, grouped); len(rest) > 0 {
		o.Unaffected += "Not cut from any node: " + list(rest) + "."
	}
}

func (o *outage) cutOneWay(from, to, nodes []string) {
	switch {
	case len(from) == 0:
		from = without(nodes, to)
	case len(to) == 0:
		to = without(nodes, from)
	}
	o.Sides, o.OneWay = []string{list(from), list(to)}, true
	o.What = "Frames from " + o.Sides[0] + " to " + o.Sides[1] + " lost"
	o.Unaffected = "The other direction was not cut."
	o.affect(to, "cannot hear "+o.Sides[0])
	o.affect(from, "cannot send to "+o.Sides[1])
}

// When says when the outage was in force.
func (o *outage) When() string {
	first := o.spans[0]
	switch {
	case o.Rule.Period > 0:
		return fmt.Sprintf("from %s, for %s of every %s", clock(first.from), clock(o.Rule.For), clock(o.Rule.Period))
	case first.ended:
		return "from " + clock(first.from) + " to " + clock(first.to)
	}
	return "from " + clock(first.from) + " to the end"
}

func without(all, some []string) []string {
	omit := map[string]bool{}
	for _, name := range some {
		omit[name] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return omit[name] })
}

// list writes names as in "n1, n2 and n3".
func list(names []string) string {
	switch n := len(names); {
	case n == 0:
		return "no node"
	case n == 1:
		return names[0]
	case n > maxNamed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed-1], ", "), n-maxNamed+1)
	default:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
}

func (o *outage) covers(at time.Duration) bool {
	next, _ := slices.BinarySearchFunc(o.spans, at+1, func(s span, at time.Duration) int { return cmp.Compare(s.from, at) })
	return next > 0 && at <= o.spans[next-1].to
}
