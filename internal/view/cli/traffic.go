package cli

import (
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
)

const (
	// MaxTrafficNodes bounds the processes that "traffic" starts.
	MaxTrafficNodes = 8
	// TrafficInterval is the time between messages, over all nodes. At this rate
	// top can list every frame, acknowledgements included.
	TrafficInterval = 2 * time.Millisecond
)

// Traffic returns a scenario that passes messages round a cluster's nodes, and ends only if it fails.
func Traffic(status cluster.Status) (*scenarios.Scenario, error) {
	names := localNodes(status)
	if len(names) < 2 {
		return nil, fmt.Errorf("traffic needs two nodes on this machine, and cluster %q has %d\n  hint: start one with 'vianet up --nodes 4'", status.Name, len(names))
	}
	c := scenarios.Case{Name: "default", Seed: status.Seed, Timeout: units.MaxDuration}
	for _, name := range names[:min(len(names), MaxTrafficNodes)] {
		c.Topology.Nodes = append(c.Topology.Nodes, topology.Node{Name: name})
	}
	interval := TrafficInterval * time.Duration(len(c.Topology.Nodes))
	c.Workload = workloads.Config{Name: "heartbeat"}.With("count", strconv.Itoa(math.MaxInt32)).With("interval", interval.String())
	return &scenarios.Scenario{Name: "traffic", Cases: []scenarios.Case{c}}, nil
}

// TrafficAdvice lists commands that put traffic on a cluster. Name is the flag that finds it, if one is needed.
func TrafficAdvice(status cluster.Status, name string) []string {
	local := localNodes(status)
	if len(local) < 2 {
		return []string{"vianet ping" + name}
	}
	advice := []string{"vianet traffic" + name, "vianet ping" + name}
	if _, err := exec.LookPath("ping"); err == nil {
		advice = append(advice, fmt.Sprintf("vianet exec%s %s -- ping %s", name, local[0], local[1]))
	}
	return advice
}

// localNodes names the nodes that run on this machine.
func localNodes(status cluster.Status) (names []string) {
	for _, n := range status.Nodes {
		if !n.Remote {
			names = append(names, n.Name)
		}
	}
	return names
}
