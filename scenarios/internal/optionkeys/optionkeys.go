// Package optionkeys converts between the options of a scenario file and the
// struct in which each workload declares its own.
//
// A case can inherit an option and then name another workload, so the options
// stay text until the workload is known. Workloads that share a key must give it one type.
package optionkeys

import (
	"slices"
	"strings"
	"sync"

	"github.com/vianet/vianet/internal/base/yamldoc"
)

// A declaration is one struct of options.
type declaration struct {
	keys func() []string
	// normalize decodes a map into the struct, and encodes it again.
	normalize func(*yamldoc.Node) (*yamldoc.Node, error)
	describe  func(yamldoc.Amend) *yamldoc.Schema
}

var declarations []declaration

// Declare makes the keys of the struct T known, and returns a function that lists them in order.
// It puts off reflection until then, since it runs as every program starts.
func Declare[T any](c *yamldoc.Codec) func() []string {
	keys := sync.OnceValue(func() (names []string) {
		for _, key := range yamldoc.Keys[T]() {
			names = append(names, key.Name)
		}
		return names
	})
	declarations = append(declarations, declaration{keys, func(n *yamldoc.Node) (*yamldoc.Node, error) {
		var options T
		err := yamldoc.Decode(c, n, &options)
		return yamldoc.Encode(c, options), err
	}, func(amend yamldoc.Amend) *yamldoc.Schema { return yamldoc.Describe[T](c, amend) }})
	return keys
}

// All lists every key that has been declared.
func All() (keys []string) {
	for _, d := range declarations {
		keys = append(keys, slices.DeleteFunc(slices.Clone(d.keys()), func(key string) bool { return slices.Contains(keys, key) })...)
	}
	return keys
}

// Normalize checks the value of a declared key against the key's type. It returns
// the value as a file writes it, or nil if the value unsets the key.
func Normalize(key string, value *yamldoc.Node) (*yamldoc.Node, error) {
	i := slices.IndexFunc(declarations, func(d declaration) bool { return slices.Contains(d.keys(), key) })
	written, err := declarations[i].normalize(yamldoc.PatchAt([]string{key}, value))
	return written.Get(key), err
}

// Schemas returns the schema of each key. A description has every meaning that the key has.
func Schemas(amend yamldoc.Amend) map[string]*yamldoc.Schema {
	schemas := map[string]*yamldoc.Schema{}
	for _, d := range declarations {
		for key, own := range d.describe(amend).Properties {
			if known := schemas[key]; known == nil {
				schemas[key] = own
			} else if !strings.Contains(known.Description, own.Description) {
				known.Description += "; or " + own.Description
			}
		}
	}
	return schemas
}
