package workloads

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/base/yamldoc"
)

// Config chooses a workload and sets it up.
type Config struct {
	// Name is empty if there is no workload, or it is Commands.
	Name string `json:"name,omitzero" file:"short" help:"a built-in workload"`
	// Options are those of the named workload, as a file writes them: {"size": "64KiB"}.
	// Each workload decodes them into a struct of its own. Copies of a Config share the map.
	Options map[string]string `json:",omitzero"`

	// Dir is where the Commands run, from the folder of their file.
	Dir      string    `json:"dir,omitzero" help:"where the commands run, from the folder of this file"`
	Commands []Command `json:"commands,omitzero" file:"nonzero" help:"programs to run live, in place of a built-in workload"`
}

// Keys lists the keys that c's workload takes.
func (c Config) Keys() []string {
	switch {
	case c.Name == "" && len(c.Commands) > 0:
		return []string{"dir", "commands"}
	case c.Name == "":
		return append([]string{"name"}, connectionKeys()...)
	}
	if w, known := registry[c.Name]; known {
		return append([]string{"name"}, w.keys()...)
	}
	return []string{"name"}
}

// With returns c with an option set or, if value is empty, unset.
func (c Config) With(key, value string) Config {
	options := map[string]string{}
	maps.Copy(options, c.Options)
	options[key] = value
	maps.DeleteFunc(options, func(_, value string) bool { return value == "" })
	c.Options = nil
	if len(options) > 0 {
		c.Options = options
	}
	return c
}

// As returns c for another workload, without the options that that workload would refuse.
func (c Config) As(name string) Config {
	other := Config{Name: name}
	for key, value := range c.Options {
		if slices.Contains(other.Keys(), key) && registry[name].allows(key, value) {
			other = other.With(key, value)
		}
	}
	return other
}

// WithDefaults returns c with the default of each option that is not set, and its choices in lower case.
func (c Config) WithDefaults() Config {
	w, known := registry[c.Name]
	if !known {
		return c
	}
	for _, key := range w.keys() {
		if choices := w.choices[key]; choices != nil {
			c = c.With(key, strings.ToLower(cmp.Or(c.Options[key], choices[0])))
		} else if value := w.defaults().Get(key); value != nil && c.Options[key] == "" {
			c = c.With(key, value.Text)
		}
	}
	return c
}

// Validate returns the first reason why c, with its defaults, cannot run.
func (c Config) Validate() error {
	w, known := registry[c.Name]
	keys, given := c.Keys(), c.With("dir", c.Dir)
	subject, offered := c.Name, keys[1:]
	switch {
	case len(c.Commands) > 0 && c.Name == "":
		subject, offered = "a workload of commands", keys
	case c.Name == "" && given.Options == nil:
		return nil
	case c.Name == "":
		return yamldoc.Errorf("", "the workload has no name").Hintf(`add one: %s; or add "commands"`, text.Suggest("", Names()))
	case !known:
		return yamldoc.Errorf("name", "unknown workload %s", text.Quote(c.Name)).Hintf("%s", text.Suggest(c.Name, Names()))
	}
	set := slices.Sorted(maps.Keys(given.Options))
	if len(c.Commands) > 0 {
		set = append(set, "commands")
	}
	for _, key := range set {
		switch value := c.Options[key]; {
		case !slices.Contains(keys, key):
			return yamldoc.Errorf(key, "%s does not take this key", subject).Hintf("it takes %s", strings.Join(offered, ", "))
		case !w.allows(key, value):
			return yamldoc.Errorf(key, "%s has no %s %s", subject, key, text.Quote(value)).Hintf("%s", text.Suggest(value, w.choices[key]))
		}
	}
	if len(c.Commands) > 0 {
		return c.validateCommands()
	}
	_, err := w.configure(c.WithDefaults())
	return err
}

// CheckNodes returns why c cannot run on the nodes of these names, if it cannot.
func (c Config) CheckNodes(names []string) error {
	if most := registry[c.Name].mostNodes; most > 0 && len(names) > most {
		return yamldoc.Errorf("name", "%s takes at most %d nodes, and the cluster has %d", c.Name, most, len(names)).Hintf("set nodes to %d or fewer", most)
	}
	return c.checkCommandNodes(names)
}
