package top

import (
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// stats accumulates the snapshots of one network. A row keeps its address
// from one snapshot to the next, which is how a table keeps its selection.
type stats struct {
	timeline
	latest watch.Snapshot

	bytes, frames, resent meter
	losses                [len(causes)]meter

	nodes       []*nodeRow
	links       []*linkRow
	connections []*connectionRow
	rules       []*ruleRow
	// pairs is by sender and receiver. A node that has sent nothing has no entries.
	pairs [][]pairRow
	// marks names the actions of the rules that name each node or link.
	marks map[[2]string][]string
	// nameWidth is that of the longest name of a node, up to a limit.
	nameWidth int

	knownConnections map[connectionKey]*connectionRow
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

type nodeRow struct {
	watch.NodeStatus
	sent, received meter
}

type linkRow struct {
	watch.LinkStatus
	from [2]meter
}

type connectionKey struct {
	nodes  [2]int
	number uint32
}

type connectionRow struct {
	trace.Connection
	bytes meter
	// listed is set while a snapshot that has the connection is being read.
	listed bool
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
		link.LinkStatus = snapshot.Links[i]
		for side := range link.from {
			s.read(&link.from[side], link.From[side].Bytes, history)
		}
	}
	s.addPairs()
	s.addConnections()
	s.addRules()
}

func (s *stats) createRows(status *watch.Status) {
	const longestName = 16
	for _, node := range status.Nodes {
		s.nodes = append(s.nodes, &nodeRow{})
		s.nameWidth = min(max(s.nameWidth, len(node.Name)), longestName)
	}
	for range status.Links {
		s.links = append(s.links, &linkRow{})
	}
	s.pairs = make([][]pairRow, len(s.nodes))
	s.knownConnections = map[connectionKey]*connectionRow{}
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
		node.NodeStatus = s.latest.Nodes[i]
		s.read(&node.sent, sent[i], history)
		s.read(&node.received, received[i], history)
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
	s.connections = s.connections[:0]
	for _, c := range s.latest.Connections {
		key := connectionKey{c.Nodes, c.Number}
		row := s.knownConnections[key]
		if row == nil || row.listed {
			row = &connectionRow{}
			s.knownConnections[key] = row
		}
		row.Connection, row.listed = c, true
		s.read(&row.bytes, c.Bytes, briefHistory)
		s.connections = append(s.connections, row)
	}
	for key, row := range s.knownConnections {
		if !row.listed {
			delete(s.knownConnections, key)
		}
		row.listed = false
	}
}

func (s *stats) addRules() {
	known := make(map[string]*ruleRow, len(s.rules))
	for _, row := range s.rules {
		known[row.Name] = row
	}
	s.rules, s.marks = s.rules[:0], map[[2]string][]string{}
	for _, status := range s.latest.Rules {
		row := known[status.Name]
		if row == nil {
			row = &ruleRow{}
		}
		row.Status = status
		s.read(&row.applied, status.Applied, briefHistory)
		s.rules = append(s.rules, row)
		if len(s.rules) <= markedRules {
			s.mark(&status.Rule)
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

func (c *connectionRow) open() bool { return c.State == trace.Connected || c.State == trace.Connecting }
