package workloads

import (
	"bytes"
	"time"

	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
)

const (
	// placementLag is long enough for a live rank on a busy machine to look within it.
	placementLag = 2 * time.Millisecond
	ringSlots    = 8
	// Messages shrink by a word each round from longestEager, and then start again.
	longestEager = 1024
	eagerLengths = 64
)

func init() {
	register(workload{
		name:     "eager-ring",
		defaults: Config{Ranks: 4, Count: 16},
		choices:  map[string][]string{"variant": {"immediate", "flags"}, "placement": {"in-order", "out-of-order"}},
		validate: validateRanks,
		program:  eagerRing,
	})
}

// eagerRing has each rank swap short messages with its two neighbours, through
// rings of its own making in place of msg's Send and Receive.
func eagerRing(r *run) error {
	config := msg.Config{Ranks: r.Ranks, Credits: ringSlots, EagerLimit: longestEager, Channel: func(p msg.Pair) (msg.Channel, error) {
		return openRing(p, r.Variant == "flags")
	}}
	if r.Placement == "out-of-order" {
		config.NIC.PlacementLag = placementLag
	}
	return msg.Run(r.node, config, func(c *msg.Comm) error {
		buffer := make([]byte, longestEager)
		for round := range r.Count {
			for _, step := range [...]int{1, c.Size() - 1} {
				to, from := (c.Rank()+step)%c.Size(), (c.Rank()+c.Size()-step)%c.Size()
				status, err := c.SendRecv(to, 0, eagerMessage(c.Rank(), round), from, 0, buffer)
				if err != nil {
					return err
				}
				if !bytes.Equal(buffer[:status.Length], eagerMessage(from, round)) {
					return node.Failf(node.WrongData, "rank %d got a damaged message from rank %d in round %d", c.Rank(), from, round)
				}
			}
		}
		return nil
	})
}

// eagerMessage is shorter than the last one in its slot, so its header lands on
// that one's data. No byte of the data could pass for a header's type.
func eagerMessage(rank, round int) []byte {
	data := make([]byte, longestEager-wordSize*(round%eagerLengths))
	for i := range data {
		data[i] = 0x80 | byte(rank+round+i)
	}
	return data
}
