package scenarios

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/internal/yamldoc"
)

// validate checks what no single key can show. Its errors have a path, and are
// yet to be placed.
func (c *Case) validate() error {
	if c.Seed > MaxSeed {
		return yamldoc.Errorf("seed", "%d is too large", c.Seed).
			Hintf("a seed is below 2^53, so that JSON keeps it exactly; the most is %d", uint64(MaxSeed))
	}
	return cmp.Or(
		yamldoc.Under("faults", validateRules(c.Faults)),
		yamldoc.Under("workload", c.Workload.Validate()),
		c.validateExpect(),
	)
}

func validateRules(rules []faults.Rule) error {
	if len(rules) > maxRules {
		return yamldoc.Errorf("", "%d rules are too many", len(rules)).Hintf("the most is %d", maxRules)
	}
	named := map[string]int{}
	for i := range rules {
		rule := &rules[i]
		err := rule.Validate()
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

func (c *Case) validateExpect() error {
	if c.Expect.Node == "" {
		return nil
	}
	var names []string
	for _, member := range c.Topology.Nodes {
		names = append(names, member.Name)
	}
	if slices.Contains(names, c.Expect.Node) {
		return nil
	}
	return yamldoc.Errorf("expect.node", "no node is named %s", text.Quote(c.Expect.Node)).
		Hintf("%s", text.Suggest(c.Expect.Node, names))
}
