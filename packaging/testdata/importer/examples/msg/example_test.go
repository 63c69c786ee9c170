package msg_test

import (
	"fmt"
	"log"

	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
)

// Six ranks on three nodes each greet the next, and add up their numbers.
func Example() {
	rank := func(c *msg.Comm) error {
		buffer := make([]byte, 64)
		status, err := c.SendRecv((c.Rank()+1)%c.Size(), 0, []byte("hello"), msg.AnySource, msg.AnyTag, buffer)
		if err != nil {
			return err
		}
		sum := []int{c.Rank()}
		if err := msg.Allreduce(c, sum, msg.Sum); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Printf("%s from rank %d; the sum is %d\n", buffer[:status.Length], status.Source, sum[0])
		}
		return nil
	}
	result, err := sim.Run(sim.Config{Topology: topology.Config{Nodes: topology.Numbered(3)}}, func(n *node.Node) error {
		return msg.Run(n, msg.Config{Ranks: 2}, rank)
	})
	if err != nil || result.Failure != nil {
		log.Fatal(err, result.Failure)
	}
	// Output: hello from rank 5; the sum is 15
}
