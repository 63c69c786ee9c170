package supervisor

import (
	"errors"
	"sync"

	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/sched"
)

// maxNeighbourPairs bounds the kernel's memory for permanent neighbours, which take about 512 bytes
// each. It is enough for 1,024 nodes that all run programs. Further nodes resolve addresses.
const maxNeighbourPairs = 1 << 20

// neighbours is the supervisor's state for permanent neighbours. Their number grows with the
// square of the cluster's size, so only nodes that run programs get them.
type neighbours struct {
	mu    sync.Mutex
	nodes map[*machine.Node]struct{}
	// withheld is set while a rule needs ARP to act on.
	withheld bool
}

// addNeighbours comes before each program that starts in a node.
func (s *supervisor) addNeighbours(node *machine.Node) error {
	n := &s.neighbours
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known := n.nodes[node]; known || len(n.nodes)*len(s.nodes) >= maxNeighbourPairs {
		return nil
	}
	n.nodes[node] = struct{}{}
	if n.withheld {
		return nil
	}
	return node.AddNeighbours(s.layout.Hosts)
}

// updateNeighbours follows each change of the rules or the lease. It removes the permanent
// neighbours when the first rule names ARP, and puts them back when the last has gone.
func (s *supervisor) updateNeighbours() error {
	n := &s.neighbours
	n.mu.Lock()
	defer n.mu.Unlock()
	before := n.withheld
	err := s.loop.Do(func(f *fabric.Fabric, _ sched.Time) error {
		n.withheld = s.leaseNeedsARP || f.RuleNamesARP()
		return nil
	})
	if n.withheld == before {
		return err
	}
	for node := range n.nodes {
		if n.withheld {
			err = errors.Join(err, node.RemoveNeighbours(s.layout.Hosts))
		} else {
			err = errors.Join(err, node.AddNeighbours(s.layout.Hosts))
		}
	}
	return err
}

// changeRules runs a job that may add or remove rules, and returns when the nodes are in line with them.
func (s *supervisor) changeRules(job func(f *fabric.Fabric, now sched.Time) error) error {
	if err := s.loop.Do(job); err != nil {
		return err
	}
	return s.updateNeighbours()
}
