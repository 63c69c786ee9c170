package scenarios

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strconv"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/topology"
)

// layouts builds the topologies of a file's cases. It caches the last, since most cases share one.
type layouts struct {
	config topology.Config
	last   *topology.Topology
	links  int // of all that were built
}

func (l *layouts) of(config topology.Config) (*topology.Topology, error) {
	if l.last != nil && reflect.DeepEqual(config, l.config) {
		return l.last, nil
	}
	layout, err := topology.Build(config, topology.LinkSettings{})
	if err != nil {
		return nil, topologyError(err)
	}
	l.links += len(layout.Cables)
	if l.links > maxLinks {
		return nil, yamldoc.Errorf("shape", "the cases' topologies have more than %d links in all", maxLinks).
			Hintf("that is the limit; split them among several files")
	}
	l.config, l.last = config, layout
	return layout, nil
}

// validate checks the constraints between keys. Its errors have a path, and the caller adds the position.
func (c Case) validate(built *layouts) error {
	if c.Seed > MaxSeed {
		return yamldoc.Errorf("seed", "%d is too large", c.Seed).
			Hintf("a seed is below 2^53, so that JSON keeps it exactly; the most is %d", uint64(MaxSeed))
	}
	cluster, err := built.of(c.Topology)
	if err != nil {
		return err
	}
	if len(cluster.Rules) > 0 && len(cluster.Rules)+len(c.Faults) > yamldoc.MaxItems {
		return yamldoc.Errorf("link", "loss and jitter on %d links make more than %d rules", len(cluster.Cables), yamldoc.MaxItems).
			Hintf("write one rule under faults, which acts between all nodes")
	}
	for i := range c.Faults {
		if err := c.Faults[i].Validate(); err != nil {
			return yamldoc.Under("faults"+yamldoc.Index(i), err)
		}
	}
	return cmp.Or(
		topologyError(rules.Check(cluster, c.Faults)),
		yamldoc.Under("workload", c.Workload.Validate()),
		yamldoc.Under("workload", c.Workload.CheckNodes(nodeNames(c.Topology.Nodes))),
		c.validateExpect(),
		yamldoc.Under("hunt", c.Hunt.validate(nodeNames(c.Topology.Nodes))),
	)
}

func (c Case) validateExpect() error {
	names := nodeNames(c.Topology.Nodes)
	if c.Expect.Node == "" || slices.Contains(names, c.Expect.Node) {
		return nil
	}
	return yamldoc.Errorf("expect.node", "there is no node %s", text.Quote(c.Expect.Node)).
		Hintf("%s", text.Suggest(c.Expect.Node, names))
}

// topologyError converts a [topology.Error] to a yamldoc.Error.
func topologyError(err error) error {
	refusal, ok := errors.AsType[*topology.Error](err)
	if !ok {
		return err
	}
	err = &yamldoc.Error{Message: refusal.Message, Hint: refusal.Hint}
	for _, step := range slices.Backward(refusal.Path) {
		if index, notIndex := strconv.Atoi(step); notIndex == nil {
			step = yamldoc.Index(index)
		}
		err = yamldoc.Under(step, err)
	}
	return err
}
