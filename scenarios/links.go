package scenarios

import (
	"slices"

	"github.com/vianet/vianet/topology"
)

// withLinks returns c with the common link settings and each link's own changed.
func (c Case) withLinks(change func(*topology.LinkSettings)) Case {
	t := &c.Topology
	change(&t.Link)
	t.Links = slices.Clone(t.Links)
	for i := range t.Links {
		change(&t.Links[i].LinkSettings)
	}
	return c
}

func clearLinkRules(s *topology.LinkSettings) {
	s.Loss, s.Jitter, s.Back.Loss, s.Back.Jitter = nil, nil, nil, nil
}

// withLinkRules returns c with the links' loss and jitter written out among its Faults, where
// verdicts, recordings and hunts treat them as they do any rule.
func (c Case) withLinkRules() Case {
	found := false
	plain := c.withLinks(func(s *topology.LinkSettings) {
		before := *s
		clearLinkRules(s)
		found = found || *s != before
	})
	if !found {
		return c
	}
	layout, err := topology.Build(c.Topology, topology.LinkSettings{})
	if err != nil {
		return c // running it reports the error
	}
	plain.Faults = layout.WithRules(c.Faults)
	return plain
}
