package scenarios

import (
	"cmp"
	"errors"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/topology"
)

// A draft is a case on its way from the file, through its own keys, to the
// flags. It keeps those layers so that a fault found at the end can be traced to
// the one that brought it. A copy of a draft is independent of the original.
type draft struct {
	settings
	layers []layer
	listed bool // under "cases"
}

// A layer is a tree of settings, and the path that leads to it in its file.
type layer struct {
	tree *yamldoc.Node
	path string
}

// lay puts another layer on top.
func (d *draft) lay(l layer) error {
	// A shape and a list of links are two ways to say one thing, so either
	// replaces the other.
	if l.sets("shape") {
		d.Switches, d.Links = nil, nil
	} else if l.sets("links") {
		d.Shape = ""
	}
	if err := yamldoc.Decode(codec, l.tree, &d.settings); err != nil {
		return l.under(err)
	}
	if l.sets("faults") {
		d.nameRules()
	}
	d.layers = append(slices.Clip(d.layers), l)
	return nil
}

// nameRules runs after each layer, so that the next can refer to the names.
func (d *draft) nameRules() { faults.NameRules(d.Faults) }

func (l layer) sets(key string) bool {
	value := l.tree.Get(key)
	return value != nil && value.Kind != yamldoc.Null
}

func (l layer) under(err error) error {
	if l.path == "" {
		return err
	}
	return yamldoc.Under(l.path, err)
}

func (d *draft) fillNodes() {
	if len(d.Nodes) == 0 {
		d.Nodes = topology.Numbered(defaultNodes)
	}
}

// resolved returns the case with its defaults filled in.
func (d *draft) resolved() Case {
	d.fillNodes()
	c := Case{
		Name:        d.Name,
		Description: d.Description,
		Seed:        *cmp.Or(d.Seed, new(uint64(defaultSeed))),
		Topology:    d.Config,
		Faults:      slices.Clone(d.Faults),
		Workload:    d.Workload.WithDefaults(),
		Timeout:     cmp.Or(d.Timeout, defaultTimeout),
		Expect:      *cmp.Or(d.Expect, &Expect{}),
	}
	c.Topology.Nodes = slices.Clone(d.Nodes)
	return c
}

// place gives an error about a key the place where the key got its value, or
// failing that, where the most of its path was given.
func (d *draft) place(err error) error {
	problem, ok := errors.AsType[*yamldoc.Error](err)
	if !ok {
		return err
	}
	source, deepest := 0, -1
	for i, l := range slices.Backward(d.layers) {
		at, steps, final := l.tree.Locate(problem.Path, d.nameAt)
		if steps > deepest || steps == 0 && deepest == 0 && l.path == "" {
			source, deepest, problem.At = i, steps, at
		}
		if final {
			break
		}
	}
	// The key may be right where it stands, and wrong only in this case.
	if d.listed && d.layers[source].path == "" {
		problem.Message += " (in case " + text.Quote(d.Name) + ")"
	}
	return d.layers[source].under(problem)
}

func (d *draft) nameAt(key string, index int) string {
	switch {
	case key == "nodes" && index < len(d.Nodes):
		return d.Nodes[index].Name
	case key == "faults" && index < len(d.Faults):
		return d.Faults[index].Name
	}
	return ""
}
