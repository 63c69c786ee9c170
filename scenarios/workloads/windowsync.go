package workloads

import (
	"bytes"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
)

// The variants of window-sync.
const (
	synchronized   = "synchronized"
	unsynchronized = "unsynchronized" // never calls In or Out
	loadWithoutIn  = "load-without-in"
	getWithoutOut  = "get-without-out"
	putErased      = "put-erased" // calls Out on more than it stored
)

func init() {
	register(workload{
		name:      "window-sync",
		mostNodes: maxOneSided,
		defaults:  Config{Size: 1024, Count: 4},
		choices: map[string][]string{
			"variant": {synchronized, unsynchronized, loadWithoutIn, getWithoutOut, putErased},
			"memory":  {"unified", "separate"},
			"check":   {"off", "on"},
		},
		program: windowSync,
	})
}

// neighbours is a rank of window-sync. Its window is an inbox, into which the
// rank before it puts, and then an outbox, from which that rank gets.
type neighbours struct {
	*run
	window *rma.Window
	rank   int
	buffer []byte
}

func windowSync(r *run) error {
	part := rma.WindowConfig{Size: 2 * int(r.Size), Check: r.Check == "on"}
	if r.Memory == "separate" {
		part.Model = rma.Separate
	}
	return r.oneSided(rma.Config{}, part, func(world *rma.World, window *rma.Window) error {
		n := neighbours{r, window, world.Rank(), make([]byte, r.Size)}
		for round := range r.Count {
			for _, step := range []func(int) error{n.put, n.fence, n.store, n.load, n.fence, n.get} {
				if err := step(round); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (n neighbours) next() int     { return (n.rank + 1) % (n.last + 1) }
func (n neighbours) previous() int { return (n.rank + n.last) % (n.last + 1) }

// data is what a rank writes in a round, by either way.
func (n neighbours) data(rank, round int) []byte {
	return n.filler[n.filler.offset(round*(n.last+1)+rank):][:n.Size]
}

func (n neighbours) fence(int) error { return n.window.Fence() }

func (n neighbours) put(round int) error {
	return n.window.Put(n.data(n.rank, round), rma.Access{Rank: n.next()})
}

func (n neighbours) store(round int) error {
	size := int(n.Size)
	switch err := n.window.Store(n.data(n.rank, round), size); {
	case err != nil || n.Variant == unsynchronized || n.Variant == getWithoutOut:
		return err
	case n.Variant == putErased:
		return n.window.Out(0, 2*size)
	}
	return n.window.Out(size, size)
}

func (n neighbours) load(round int) error {
	if n.Variant != unsynchronized && n.Variant != loadWithoutIn {
		if err := n.window.In(0, int(n.Size)); err != nil {
			return err
		}
	}
	if err := n.window.Load(n.buffer, 0); err != nil {
		return err
	}
	return n.compare(round, n.previous(), "a load", "put")
}

func (n neighbours) get(round int) error {
	if err := n.window.Get(n.buffer, rma.Access{Rank: n.next(), Offset: int(n.Size)}); err != nil {
		return err
	}
	return n.compare(round, n.next(), "a get", "stored")
}

func (n neighbours) compare(round, writer int, read, written string) error {
	if bytes.Equal(n.buffer, n.data(writer, round)) {
		return nil
	}
	return node.Failf(node.WrongData, "in round %d, %s did not see what %s had %s before the fence", round+1, read, n.name(writer), written)
}
