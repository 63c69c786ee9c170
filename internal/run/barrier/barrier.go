// Package barrier keeps the count for the barrier of a run's nodes, under both drivers.
package barrier

import (
	"slices"

	"github.com/vianet/vianet/node"
)

// A Barrier is complete when every node waits at it or has finished, and at least one waits.
type Barrier struct {
	members  []member
	finished int
	waiting  []int
	// rounds counts those that have been released.
	rounds int
	// shared holds what each node shared, by round, omitting rounds with no data.
	// It is kept because a program that restarts goes through every round again.
	shared map[int][][]byte
}

type member struct {
	passed   int // rounds, since its program last started
	finished bool
	dead     bool // which counts as finished
}

// New returns the barrier of so many nodes.
func New(nodes int) *Barrier {
	return &Barrier{members: make([]member, nodes), shared: map[int][][]byte{}}
}

// Arrive adds a node, and what it shares with the others. A node that has
// restarted and is behind them does not wait, but gets what was shared in the round that it has reached.
func (b *Barrier) Arrive(node int, data []byte) (shared [][]byte, behind bool) {
	m := &b.members[node]
	m.passed++
	if m.passed <= b.rounds {
		return b.sharedIn(m.passed - 1), true
	}
	b.waiting = append(b.waiting, node)
	if data != nil {
		b.shared[b.rounds] = b.sharedIn(b.rounds)
		b.shared[b.rounds][node] = data
	}
	return nil, false
}

func (b *Barrier) sharedIn(round int) [][]byte {
	if shared, some := b.shared[round]; some {
		return shared
	}
	return make([][]byte, len(b.members))
}

// Finish counts a node out of this and all later rounds.
func (b *Barrier) Finish(node int) {
	b.members[node].finished = true
	b.finished++
}

// Crash takes back the arrival of a node whose program has died. The others
// wait for it to start again and catch up, unless it stays down.
func (b *Barrier) Crash(node int, staysDown bool) {
	b.waiting = slices.DeleteFunc(b.waiting, func(other int) bool { return other == node })
	if shared, some := b.shared[b.rounds]; some {
		shared[node] = nil
	}
	if b.members[node].finished {
		b.finished--
	}
	b.members[node] = member{}
	if staysDown {
		b.Finish(node)
		b.members[node].dead = true
	}
}

// AllFinished reports whether the run is over.
func (b *Barrier) AllFinished() bool { return b.finished == len(b.members) }

// Conclude adds to a report the nodes that crashed for good. If all did, the run
// checked nothing, and must not look like a pass.
func (b *Barrier) Conclude(report *node.Report, name func(node int) string) {
	for i, m := range b.members {
		if m.dead {
			report.Unfinished = append(report.Unfinished, name(i))
		}
	}
	if report.Failure == nil && len(report.Unfinished) == len(b.members) {
		report.Incomplete = "every node crashed and stays down, so no program finished"
		report.Failure = &node.Failure{Kind: node.Signal, Detail: report.Incomplete}
	}
}

// Complete reports whether the waiting nodes may go on.
func (b *Barrier) Complete() bool {
	return len(b.waiting) > 0 && len(b.waiting)+b.finished == len(b.members)
}

// Release starts the next round. It returns who waited, and what each node shared.
func (b *Barrier) Release() (waiting []int, shared [][]byte) {
	waiting, shared = b.waiting, b.sharedIn(b.rounds)
	b.waiting, b.rounds = nil, b.rounds+1
	return waiting, shared
}
