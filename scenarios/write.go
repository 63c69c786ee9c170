package scenarios

import (
	"slices"

	"github.com/vianet/vianet/internal/base/yamldoc"
)

// YAML returns a file that loads as s does. What all the cases share is written
// once, at the top.
func (s *Scenario) YAML() []byte { return s.tree().Block() }

// MarshalJSON returns the file that [Scenario.YAML] does, as JSON.
func (s *Scenario) MarshalJSON() ([]byte, error) { return s.tree().MarshalJSON() }

// YAML returns a file whose one case loads as c.
func (c Case) YAML() []byte { return (&Scenario{Cases: []Case{c}}).YAML() }

func (s *Scenario) tree() *yamldoc.Node {
	heading := document{Version: s.version(), settings: settings{Description: s.Description}}
	if s.Named {
		heading.Name = s.Name
	}
	root := yamldoc.Encode(codec, heading)
	cases := &yamldoc.Node{Kind: yamldoc.List}
	for i := range s.Cases {
		cases.Items = append(cases.Items, s.Cases[i].tree())
	}
	root.Entries = append(root.Entries, takeShared(cases.Items)...)
	if len(s.Cases) != 1 || s.Cases[0].Name != defaultCase || s.Cases[0].Description != "" {
		root.Entries = append(root.Entries, yamldoc.Entry{Key: "cases", Value: cases})
	}
	return root
}

func (c Case) tree() *yamldoc.Node {
	return yamldoc.Encode(codec, settings{
		Name: c.Name, Description: c.Description, Seed: &c.Seed, Config: c.Topology,
		Faults: c.Faults, CommandFaults: c.CommandFaults, Workload: c.Workload, Timeout: c.Timeout, Expect: &c.Expect, Hunt: c.Hunt, Found: c.Found,
	})
}

// takeShared removes and returns the settings that are the same in all cases.
func takeShared(cases []*yamldoc.Node) []yamldoc.Entry {
	if len(cases) == 0 {
		return nil
	}
	var shared []yamldoc.Entry
	for _, entry := range slices.Clone(cases[0].Entries) {
		written := entry.Value.Flow()
		differs := func(other *yamldoc.Node) bool {
			value := other.Get(entry.Key)
			return value == nil || value.Flow() != written
		}
		if entry.Key == "name" || entry.Key == "description" || slices.ContainsFunc(cases[1:], differs) {
			continue
		}
		shared = append(shared, entry)
		for _, c := range cases {
			c.Entries = slices.DeleteFunc(c.Entries, func(own yamldoc.Entry) bool { return own.Key == entry.Key })
		}
	}
	return shared
}
