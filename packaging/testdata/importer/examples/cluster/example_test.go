package cluster_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/topology"
)

func Example() {
	cluster.Init() // first thing in main

	c, err := cluster.Start(cluster.Config{
		Topology: topology.Config{Nodes: topology.Numbered(2)},
		Faults:   []faults.Rule{{Name: "slow", Delay: new(5 * time.Millisecond)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	// The cluster ends with this process, so there is nothing to clean up.
	ping, err := c.Run(cluster.Command{Node: "n1", Args: []string{"ping", "-c3", "n2"}, Files: []*os.File{nil, os.Stdout}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ping.Wait())
}

func ExampleFind() {
	c, err := cluster.Find("")
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.AddRule(faults.Rule{From: []string{"n1"}, Drop: true}))
	fmt.Println(c.Ping("n1", "n2", time.Second))
}
