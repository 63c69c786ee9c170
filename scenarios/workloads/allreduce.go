package workloads

import (
	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/units"
)

// maxReduced bounds the numbers that the ranks of one node hold together.
const maxReduced = 256 * units.MiB

func init() {
	register(workload{
		name:     "allreduce",
		defaults: Config{Ranks: 1, Size: wordSize, Count: 1000},
		validate: validateAllreduce,
		program:  allreduce,
	})
}

func validateRanks(c Config) error {
	if c.Ranks > msg.MaxRanks {
		return yamldoc.Errorf("ranks", "%d ranks are too many for one node", c.Ranks).Hintf("the most is %d", msg.MaxRanks)
	}
	return nil
}

func validateAllreduce(c Config) error {
	switch err := validateRanks(c); {
	case err != nil:
		return err
	case c.Size%wordSize != 0:
		return yamldoc.Errorf("size", "%d bytes are not a whole count of 64-bit numbers", c.Size).Hintf("use a multiple of %d", wordSize)
	case c.Size > maxReduced/units.Size(c.Ranks):
		return yamldoc.Errorf("size", "%d ranks of %s are too much for one node", c.Ranks, c.Size).
			Hintf("ranks times size is at most %s", maxReduced)
	}
	return nil
}

// allreduce sums Size bytes of numbers over all ranks Count times, after a round
// that makes the connections and is not timed.
func allreduce(r *run) error {
	return msg.Run(r.node, msg.Config{Ranks: r.Ranks}, func(c *msg.Comm) error {
		var times histogram
		values := make([]int64, r.Size/wordSize)
		for round := range r.Count + 1 {
			for i := range values {
				values[i] = int64(c.Rank()+1) * int64(round+i+1)
			}
			start := r.node.Now()
			if err := msg.Allreduce(c, values, msg.Sum); err != nil {
				return err
			}
			if round > 0 && c.Rank() == 0 {
				times.add(r.node.Now() - start)
			}
			if err := checkSums(c, values, round); err != nil {
				return err
			}
		}
		if c.Rank() == 0 {
			r.latencies(&times, 1)
		}
		return nil
	})
}

func checkSums(c *msg.Comm, sums []int64, round int) error {
	ranks := int64(c.Size())
	for i, sum := range sums {
		if right := ranks * (ranks + 1) / 2 * int64(round+i+1); sum != right {
			return node.Failf(node.WrongData, "rank %d has %d for sum %d of round %d, which is %d", c.Rank(), sum, i, round, right)
		}
	}
	return nil
}
