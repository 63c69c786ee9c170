package scenarios

import (
	"cmp"
	"errors"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/topology"
)

// A draft is a case that is being built from layers: the file's top-level keys, then the case's own, then
// each override. It keeps the layers so that an error can point to the one that set the value. A copy of a
// draft is independent of the original.
type draft struct {
	settings
	layers []layer
	listed bool // under "cases"
}

// A layer is a tree of settings, and the path that leads to it in its file.
type layer struct {
	tree *yamldoc.Node
	path string
	// result is the settings after this layer was applied.
	result settings
}

// lay applies another layer over the settings.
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
		faults.NameRules(d.Faults) // now, so that the next layer can refer to them
	}
	l.result = d.settings
	d.layers = append(slices.Clip(d.layers), l)
	return nil
}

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
		Name:          d.Name,
		Description:   d.Description,
		Seed:          *cmp.Or(d.Seed, new(uint64(defaultSeed))),
		Topology:      d.Config,
		Faults:        slices.Clone(d.Faults),
		CommandFaults: d.CommandFaults,
		Workload:      d.Workload.WithDefaults(),
		Timeout:       cmp.Or(d.Timeout, node.DefaultTimeout),
		Expect:        *cmp.Or(d.Expect, &Expect{}),
		Hunt:          d.Hunt,
		Found:         d.Found,
	}
	c.Topology.Nodes = slices.Clone(d.Nodes)
	return c
}

// place adds a position to an error about a key: that of the layer that last set the key or, if none did,
// of the layer that has the longest part of its path.
func (d *draft) place(err error) error {
	problem, ok := errors.AsType[*yamldoc.Error](err)
	if !ok {
		return err
	}
	source, deepest := 0, -1
	for i, l := range slices.Backward(d.layers) {
		at, steps, final := l.tree.Locate(problem.Path, func(key string, index int) (string, int) {
			return d.find(key, index, &l.result)
		})
		if steps > deepest || steps == 0 && deepest == 0 && l.path == "" {
			source, deepest, problem.At = i, steps, at
		}
		if final {
			break
		}
	}
	// A top-level key may be wrong for only this case, so name the case.
	if d.listed && d.layers[source].path == "" {
		problem.Message += " (in case " + text.Quote(d.Name) + ")"
	}
	return d.layers[source].under(problem)
}

// find returns the name of a node or rule, and the index that it had in an
// earlier state, which differs if a flag has removed one before it.
func (s *settings) find(key string, index int, earlier *settings) (string, int) {
	names, then := s.names(key), earlier.names(key)
	if index >= len(names) {
		return "", index
	}
	if moved := slices.Index(then, names[index]); len(then) > len(names) && moved >= 0 {
		return names[index], moved
	}
	return names[index], index
}

func (s *settings) names(key string) (names []string) {
	switch key {
	case "nodes":
		return nodeNames(s.Nodes)
	case "faults":
		for i := range s.Faults {
			names = append(names, s.Faults[i].Name)
		}
	}
	return names
}
