package scenarios

import (
	"maps"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/yamldoc"
)

// A RuleKey is one key of a rule, for a command that makes each a flag.
type RuleKey struct {
	Name string
	// Help is one line.
	Help string
	// Switch is whether the value is true or false, so that the flag needs none.
	Switch bool
}

// RuleKeys lists the keys of a rule.
func RuleKeys() []RuleKey {
	var keys []RuleKey
	for _, key := range yamldoc.Keys[faults.Rule]() {
		keys = append(keys, RuleKey{Name: key.Name, Help: key.Help, Switch: key.Switch})
	}
	return keys
}

// ParseRule reads a rule from YAML text, which may be empty, and from flags that
// beat it. The map holds only the flags that were given, by the names in
// [RuleKeys]. The rule has a name only if it was given one, and is not checked
// against any cluster.
func ParseRule(text string, flags map[string]string) (faults.Rule, error) {
	tree, err := yamldoc.ParseFlag("RULE", text)
	if err != nil {
		return faults.Rule{}, err
	}
	if text == "" {
		tree = &yamldoc.Node{Kind: yamldoc.Map} // with no place, so that no error points to it
	}
	sources := draft{layers: []layer{{tree: tree}}}
	for _, key := range slices.Sorted(maps.Keys(flags)) {
		value, err := yamldoc.ParseFlag("--"+key+" "+flags[key], flags[key])
		if err != nil {
			return faults.Rule{}, err
		}
		sources.layers = append(sources.layers, layer{tree: yamldoc.PatchAt([]string{key}, value)})
	}
	var rule faults.Rule
	for _, source := range sources.layers {
		if err := yamldoc.Decode(codec, source.tree, &rule); err != nil {
			return faults.Rule{}, err
		}
	}
	if err := rule.Validate(); err != nil {
		return faults.Rule{}, sources.place(err)
	}
	return rule, nil
}
