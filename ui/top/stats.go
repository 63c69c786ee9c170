package top

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/watch"
)

// stats accumulates the snapshots of one network. A row keeps its address
// from one snapshot to the next, which is how a table keeps its selection.
type stats struct {
	timeline
	latest watch.Snapshot

	bytes, frames, resent meter
	losses                [len(causes)]meter

	nodes, links []*trafficRow
	connections  []*connectionRow
	rules        []*ruleRow
	// pairs is by sender and receiver. A node that has sent nothing has no entries.
	pairs [][]pairRow
	// marks names the actions of the rules that name each node or link.
	marks map[[2]string][]string
	// nameWidth is that of the longest name of a node, up to a limit.
	nameWidth int
}

// causes are the reasons why a frame is lost.
var causes = [...]struct {
	name  string
	count func(*watch.Status) uint64
}{
	{"by a rule", func(s *watch.Status) uint64 { return s.Frames.Dropped }},
	{"overflow", func(s *watch.Status) uint64 { return s.Frames.Overflowed }},
	{"unplanned", func(s *watch.Status) uint64 { return s.Frames.Unplanned }},
	{"no route", func(s *watch.Status) uint64 { return s.Frames.Unroutable }},
	{"over MTU", func(s *watch.Status) uint64 { return s.Frames.Oversized }},
}

// A trafficRow is a node or a link.
type trafficRow struct {
	// Name is a node's own, or has both ends of a link.
	Name string
	// ends are those of a link. A node has only the first, which is itself.
	ends [2]string
	// settings describe a node's interface or a link. Only a node has an address.
	settings, address string
	// A link's lost frames are those that overflowed its queues.
	frames, lost uint64
	// out and back are the bytes that a node sends and receives, or that leave a link's first and second end.
	out, back meter
}

type ruleRow struct {
	faults.Status
	applied meter
}

// A pairRow has no history, since there may be a million.
type pairRow struct {
	bytes, lost             uint64
	recentBytes, recentLost [window]float32
}

// add takes in a snapshot that was made atLeast after the last one. If the network's
// clock has advanced by less, a new run has reset the clock and the counters.
func (s *stats) add(snapshot watch.Snapshot, atLeast time.Duration) {
	after := snapshot.Elapsed - s.latest.Elapsed
	s.restarted = after < atLeast
	if s.restarted {
		after = snapshot.Elapsed
	}
	if s.nodes == nil {
		s.createRows(&snapshot.Status)
		after = 0
	}
	s.latest = snapshot
	s.advance(after)
	s.read(&s.resent, snapshot.Frames.Retransmitted, history)
	for i, cause := range causes {
		s.read(&s.losses[i], cause.count(&snapshot.Status), history)
	}
	for i, link := range s.links {
		out, back := snapshot.Links[i].From[0], snapshot.Links[i].From[1]
		link.frames, link.lost = out.Frames+back.Frames, out.Overflowed+back.Overflowed
		s.read(&link.out, out.Bytes, history)
		s.read(&link.back, back.Bytes, history)
	}
	s.addPairs()
	s.addConnections()
	s.addRules()
}

func (s *stats) createRows(status *watch.Status) {
	const longestName = 16
	for _, node := range status.Nodes {
		row := &trafficRow{Name: node.Name, ends: [2]string{node.Name}, address: node.IP.String(), settings: "remote"}
		if !node.Remote {
			row.settings = text.Printable(string(node.NIC)) + " " + row.address
		}
		s.nodes = append(s.nodes, row)
		s.nameWidth = min(max(s.nameWidth, len(node.Name)), longestName)
	}
	for _, link := range status.Links {
		name := text.Printable(link.Endpoints[0] + " ─ " + link.Endpoints[1])
		s.links = append(s.links, &trafficRow{Name: name, ends: link.Endpoints, settings: linkSettings(link)})
	}
	s.pairs = make([][]pairRow, len(s.nodes))
}

func linkSettings(l watch.LinkStatus) string {
	forth := topology.Shaping{Rate: l.Rate, Delay: l.Delay}
	back := *cmp.Or(l.Back, &forth)
	words := slices.Concat(eachWay(forth.Rate, back.Rate, units.Rate.String), eachWay(forth.Delay, back.Delay, units.FormatDuration))
	return cmp.Or(strings.Join(words, " "), "-")
}

func (s *stats) addPairs() {
	slot := s.taken % window
	s.agePairs(slot)
	sent, received := make([]uint64, len(s.nodes)), make([]uint64, len(s.nodes))
	var bytes, frames uint64
	for _, pair := range s.latest.Pairs {
		if s.pairs[pair.From] == nil {
			s.pairs[pair.From] = make([]pairRow, len(s.nodes))
		}
		row := &s.pairs[pair.From][pair.To]
		if s.taken > 0 {
			row.recentBytes[slot] += s.delta(row.bytes, pair.Bytes)
			row.recentLost[slot] += s.delta(row.lost, pair.Lost)
		}
		row.bytes, row.lost = pair.Bytes, pair.Lost
		sent[pair.From] += pair.Bytes
		received[pair.To] += pair.Arrived
		bytes, frames = bytes+pair.Bytes, frames+pair.Frames
	}
	s.read(&s.bytes, bytes, history)
	s.read(&s.frames, frames, history)
	for i, node := range s.nodes {
		node.frames, node.lost = s.latest.Nodes[i].Frames.Sent, s.latest.Nodes[i].Frames.Lost()
		s.read(&node.out, sent[i], history)
		s.read(&node.back, received[i], history)
	}
}

func (s *stats) agePairs(slot int) {
	for _, sender := range s.pairs {
		for i := range sender {
			if s.fresh {
				sender[i].recentBytes[slot], sender[i].recentLost[slot] = 0, 0
			}
			if s.restarted {
				sender[i].bytes, sender[i].lost = 0, 0
			}
		}
	}
}

func (s *stats) addConnections() {
	known := make(map[connectionKey]*connectionRow, len(s.connections))
	for _, row := range s.connections {
		known[keyOf(&row.Connection)] = row
	}
	s.connections = s.connections[:0]
	for _, c := range s.latest.Connections {
		row := takeRow(known, keyOf(&c))
		row.update(c, s.latest.Elapsed)
		s.read(&row.bytes, c.Bytes, briefHistory)
		s.connections = append(s.connections, row)
	}
}

// takeRow removes and returns the row of a key, so that no two items share it, or else makes a new row.
func takeRow[K comparable, R any](known map[K]*R, key K) *R {
	if row, ok := known[key]; ok {
		delete(known, key)
		return row
	}
	return new(R)
}

func (s *stats) addRules() {
	known := make(map[string]*ruleRow, len(s.rules))
	for _, row := range s.rules {
		known[row.Name] = row
	}
	s.rules, s.marks = s.rules[:0], map[[2]string][]string{}
	for _, status := range s.latest.Rules {
		row := takeRow(known, status.Name)
		row.Status = status
		s.read(&row.applied, status.Applied, briefHistory)
		s.rules = append(s.rules, row)
		if len(s.rules) <= markedRules {
			rule, _ := status.AsFired()
			s.mark(&rule)
		}
	}
}

func (s *stats) nodeName(node int) string { return text.Printable(s.nodes[node].Name) }

func (s *stats) openConnections() (n int) {
	for _, c := range s.connections {
		if c.open() {
			n++
		}
	}
	return n
}

// markedRules bounds the work on a recording, which may have a rule for each of many thousand frames.
const markedRules = 200

// mark records a rule's action for the FAULTS column of each node and link that the rule names.
func (s *stats) mark(rule *faults.Rule) {
	var keys [][2]string
	for _, name := range slices.Concat(rule.From, rule.To, rule.Between, rule.Crash, rule.Pause, rule.Isolate, smallest(rule.Partition)) {
		keys = append(keys, linkKey(name, ""))
	}
	for _, ends := range [][]string{rule.Link, rule.Down} {
		if len(ends) == 2 {
			keys = append(keys, linkKey(ends[0], ends[1]))
		}
	}
	if len(keys) == 0 {
		return
	}
	action := rule.Action()
	for _, key := range keys {
		if !slices.Contains(s.marks[key], action) {
			s.marks[key] = append(s.marks[key], action)
		}
	}
}

// smallest returns a partition's smallest group, which is the one shown as cut off.
func smallest(groups [][]string) []string {
	if len(groups) == 0 {
		return nil
	}
	return slices.MinFunc(groups, func(a, b []string) int { return len(a) - len(b) })
}

// linkKey is the same for both directions. A node's key has "" for its other end.
func linkKey(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

func (s *stats) marked(ends [2]string) string {
	return strings.Join(s.marks[linkKey(ends[0], ends[1])], " ")
}

// eachWay returns a word for a link's setting, as in "50mbit/5mbit" if its directions differ, or none if it is not set.
func eachWay[T ~int64](forth, back T, format func(T) string) []string {
	word := func(value T) string {
		if value == 0 {
			return "-"
		}
		return format(value)
	}
	switch {
	case forth != back:
		return []string{word(forth) + "/" + word(back)}
	case forth != 0:
		return []string{word(forth)}
	}
	return nil
}
