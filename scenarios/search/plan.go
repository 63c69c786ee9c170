package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
)

// A Plan is what a search chose to do.
type Plan struct {
	// Kinds are the faults that a hunt adds to the case's own, and Spared the nodes that its outages leave alone.
	Kinds  []scenarios.FaultKind `json:"kinds,omitzero"`
	Spared []string              `json:"spared,omitzero"`
	// Unfit are the kinds that the case asks for, but that have no node or connection to act on.
	Unfit []scenarios.FaultKind `json:"unfit,omitzero"`
	// Jobs is how many live runs go side by side. WhyOneJob is set if they cannot.
	Jobs      int    `json:"jobs,omitzero"`
	WhyOneJob string `json:"why_one_job,omitzero"`
}

// describe returns the sentences that say what a hunt tries.
func (p Plan) describe(exhaustive bool) string {
	said := "Trying " + list(p.Kinds)
	switch {
	case exhaustive:
		said = "Trying drops, late copies and holds"
	case len(p.Kinds) == 0:
		said = "Trying the case's own random rules"
	case len(p.Spared) > 0:
		said += "; sparing " + list(p.Spared)
	}
	if p.Jobs > 1 {
		said += fmt.Sprintf("; %d runs at a time", p.Jobs)
	}
	if len(p.Unfit) > 0 {
		said += ". Left out, with no node or connection to act on: " + list(p.Unfit)
	}
	return said + "."
}

func list[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}

// settings returns the case's hunt key with its kinds of fault filled in. There are none if the hunt adds
// no random faults to the case's own.
func (s *searcher) settings(c scenarios.Case) (h scenarios.Hunt) {
	if s.Exhaustive > 0 || c.Hunt == nil && slices.ContainsFunc(c.Faults, faults.Rule.Random) {
		return h
	}
	servers, clients := roles(c)
	replicated := len(servers) >= 2 && s.Run.Live && s.Run.Registered == ""
	if c.Hunt != nil {
		h = *c.Hunt
	} else if replicated {
		h.Spare = clients
	}
	switch {
	case len(h.Faults) > 0:
		h.Faults = slices.DeleteFunc(scenarios.FaultKinds(), func(kind scenarios.FaultKind) bool { return !slices.Contains(h.Faults, kind) })
	case replicated || len(h.Spare) > 0 || h.At != nil || h.For != nil || h.Most > 0:
		h.Faults = scenarios.FaultKinds()
	default:
		h.Faults = []scenarios.FaultKind{scenarios.Frames}
	}
	return h
}

// roles returns the nodes that run only background commands, and those that run a foreground one.
func roles(c scenarios.Case) (servers, clients []string) {
	background, foreground := map[string]bool{}, map[string]bool{}
	for _, command := range c.Workload.Commands {
		for _, name := range command.Nodes {
			background[name] = background[name] || command.Background
			foreground[name] = foreground[name] || !command.Background
		}
	}
	for _, n := range c.Topology.Nodes {
		if foreground[n.Name] {
			clients = append(clients, n.Name)
		} else if background[n.Name] {
			servers = append(servers, n.Name)
		}
	}
	return servers, clients
}
