package workloads

import (
	"bytes"
	"time"

	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
)

const (
	// placementLag is long enough that a live rank sees a half-written slot even on a busy machine.
	placementLag = 2 * time.Millisecond
	ringSlots    = 8
	// Messages shrink by a word each round from longestEager, and then start again.
	longestEager = 1024
	eagerLengths = 64
)

// eagerRing has each rank swap short messages with its two neighbours, through
// the ring type in place of msg's own channel.
type eagerRing struct {
	Count     int    `json:"count" file:"nonzero" help:"how many rounds"`
	Ranks     int    `json:"ranks" file:"nonzero" help:"how many ranks each node has"`
	Variant   string `json:"variant" help:"which version of the program, such as the one with the bug"`
	Placement string `json:"placement" help:"the order in which eager-ring's NIC places data"`
}

func init() {
	register(workload[eagerRing]{
		name:     "eager-ring",
		defaults: eagerRing{Ranks: 4, Count: 16},
		choices:  map[string][]string{"variant": {"immediate", "flags"}, "placement": {"in-order", "out-of-order"}},
		validate: func(o eagerRing) error { return validateRanks(o.Ranks) },
		program:  eagerRing.run,
	})
}

func (o eagerRing) run(r *run) error {
	config := msg.Config{Ranks: o.Ranks, Credits: ringSlots, EagerLimit: longestEager, Channel: func(p msg.Pair) (msg.Channel, error) {
		return openRing(p, o.Variant == "flags")
	}}
	if o.Placement == "out-of-order" {
		config.NIC.PlacementLag = placementLag
	}
	return msg.Run(r.node, config, func(c *msg.Comm) error {
		buffer := make([]byte, longestEager)
		for round := range o.Count {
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

// eagerMessage returns a message that is shorter than the previous one in its slot, so its
// header overwrites old data. Every data byte has its top bit set, and so is no valid header type.
func eagerMessage(rank, round int) []byte {
	data := make([]byte, longestEager-wordSize*(round%eagerLengths))
	for i := range data {
		data[i] = 0x80 | byte(rank+round+i)
	}
	return data
}
