package topology_test

import (
	"fmt"

	"github.com/vianet/vianet/topology"
)

func ExampleBuild() {
	network, err := topology.Build(topology.Config{Shape: "line", Nodes: topology.Numbered(2)}, topology.LinkSettings{})
	if err != nil {
		panic(err)
	}
	for _, host := range network.Hosts {
		fmt.Println(host.Name, host.IP, host.MAC)
	}
	for _, cable := range network.Cables {
		fmt.Println(network.Name(cable.Ends[0]), network.Name(cable.Ends[1]))
	}
	// Output:
	// n1 10.77.0.1 02:76:69:00:00:01
	// n2 10.77.0.2 02:76:69:00:00:02
	// n1 s1
	// n2 s2
	// s1 s2
}
