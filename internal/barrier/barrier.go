// Package barrier keeps the count for the barrier of a run's nodes, under both drivers.
package barrier

// A Barrier is complete when every node waits at it or has finished, and at least one waits.
type Barrier struct {
	nodes, finished int
	waiting         []int
	shared          [][]byte
}

// New returns the barrier of so many nodes.
func New(nodes int) *Barrier { return &Barrier{nodes: nodes} }

// Arrive adds a node, and what it shares with the others.
func (b *Barrier) Arrive(node int, data []byte) {
	if b.shared == nil {
		b.shared = make([][]byte, b.nodes)
	}
	b.waiting, b.shared[node] = append(b.waiting, node), data
}

// Finish counts a node out of this and all later rounds.
func (b *Barrier) Finish() { b.finished++ }

// AllFinished reports whether the run is over.
func (b *Barrier) AllFinished() bool { return b.finished == b.nodes }

// Complete reports whether the waiting nodes may go on.
func (b *Barrier) Complete() bool { return len(b.waiting) > 0 && len(b.waiting)+b.finished == b.nodes }

// Release starts the next round. It returns who waited, and what each node shared.
func (b *Barrier) Release() (waiting []int, shared [][]byte) {
	waiting, shared = b.waiting, b.shared
	b.waiting, b.shared = nil, nil
	return waiting, shared
}
