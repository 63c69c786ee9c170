package scenarios

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/topology"
)

// validate checks what no single key can show. Its errors have a path, and are
// yet to be placed.
func (c Case) validate() error {
	if c.Seed > MaxSeed {
		return yamldoc.Errorf("seed", "%d is too large", c.Seed).
			Hintf("a seed is below 2^53, so that JSON keeps it exactly; the most is %d", uint64(MaxSeed))
	}
	cluster, err := topology.Build(c.Topology, topology.LinkSettings{})
	if err != nil {
		return topologyError(err)
	}
	return cmp.Or(
		yamldoc.Under("faults", validateRules(c.Faults, cluster)),
		yamldoc.Under("workload", c.Workload.Validate()),
		yamldoc.Under("expect", c.Expect.validateOn(cluster)),
	)
}

func validateRules(rules []faults.Rule, cluster *topology.Topology) error {
	named := map[string]int{}
	for i := range rules {
		rule := &rules[i]
		err := rule.ValidateOn(cluster)
		if first, taken := named[rule.Name]; taken {
			err = yamldoc.Errorf("name", "two rules are named %s", text.Quote(rule.Name)).
				Hintf("rename this one or faults[%d]", first)
		}
		if err != nil {
			return yamldoc.Under(yamldoc.Index(i), err)
		}
		named[rule.Name] = i
	}
	return nil
}

func (e Expect) validateOn(cluster *topology.Topology) error {
	if _, known := cluster.Index(e.Node); known || e.Node == "" {
		return nil
	}
	return yamldoc.Errorf("node", "there is no node %s", text.Quote(e.Node)).Hintf("%s", text.Suggest(e.Node, cluster.NodeNames()))
}

// topologyError puts an error from topology.Build in the terms of the others.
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
