package workloads

import (
	"bytes"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/units"
)

// The variants of window-sync.
const (
	synchronized   = "synchronized"
	unsynchronized = "unsynchronized" // never calls In or Out
	loadWithoutIn  = "load-without-in"
	getWithoutOut  = "get-without-out"
	putErased      = "put-erased" // calls Out on more than it stored
)

// windowSync has each rank put data to the next, and get data from it, between fences.
type windowSync struct {
	Count   int        `json:"count" file:"nonzero" help:"how many rounds"`
	Size    units.Size `json:"size" file:"nonzero" help:"the size of a message: 64KiB"`
	Variant string     `json:"variant" help:"which version of the program, such as the one with the bug"`
	Memory  string     `json:"memory" help:"the memory model of window-sync"`
	Check   string     `json:"check" help:"whether window-sync runs the checker"`
}

func init() {
	register(workload[windowSync]{
		name:      "window-sync",
		mostNodes: maxOneSided,
		defaults:  windowSync{Size: 1024, Count: 4},
		choices: map[string][]string{
			"variant": {synchronized, unsynchronized, loadWithoutIn, getWithoutOut, putErased},
			"memory":  {"unified", "separate"},
			"check":   {"off", "on"},
		},
		program: windowSync.run,
		size:    func(o windowSync) units.Size { return o.Size },
	})
}

// neighbours is a rank of window-sync. Its window is an inbox, into which the
// rank before it puts, and then an outbox, from which that rank gets.
type neighbours struct {
	windowSync
	*run
	window *rma.Window
	rank   int
	buffer []byte
}

func (o windowSync) run(r *run) error {
	part := rma.WindowConfig{Size: 2 * int(o.Size), Check: o.Check == "on"}
	if o.Memory == "separate" {
		part.Model = rma.Separate
	}
	return r.oneSided(rma.Config{}, part, func(world *rma.World, window *rma.Window) error {
		n := neighbours{o, r, window, world.Rank(), make([]byte, o.Size)}
		for round := range o.Count {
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

// data is what a rank puts and stores in a round.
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
