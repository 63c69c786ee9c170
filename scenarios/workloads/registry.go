package workloads

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/via"
)

// A workload is all that there is to know of one built-in program. Its own file
// registers it, so adding one changes no other.
type workload struct {
	name string
	// It takes the keys that have a default or choices, and no others.
	defaults Config
	// choices has the words that each key allows. The first is the default.
	choices map[string][]string
	// connects adds connectionKeys.
	connects bool
	// validate, if set, checks a Config that has its defaults.
	validate func(Config) error

	// leastNodes is the smallest cluster that it runs on.
	leastNodes int
	// mostNodes, if set, is the largest.
	mostNodes int
	// inPair, if set, reports whether only the first two nodes run the program,
	// which must then pass two barriers before finish. Otherwise all of them do.
	inPair  func(Config) bool
	program func(*run) error
}

var registry = map[string]workload{}

func register(w workload) { registry[w.name] = w }

// Names lists the workloads in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(registry)) }

func always(Config) bool { return true }

// words returns typed choices as plain ones.
func words[T ~string](choices []T) []string {
	plain := make([]string, len(choices))
	for i, choice := range choices {
		plain[i] = string(choice)
	}
	return plain
}

var (
	connectionKeys     = []string{"reliability", "connect_attempts", "connect_timeout", "peer_timeout"}
	connectionDefaults = Config{Reliability: via.ReliableDelivery, ConnectTimeout: 10 * time.Second}
)

func (w workload) takes(field reflect.StructField) bool {
	key := configKey(field)
	return key == "name" || !w.defaultOf(field).IsZero() || w.connects && slices.Contains(connectionKeys, key)
}

func (w workload) defaultOf(field reflect.StructField) reflect.Value {
	own := reflect.ValueOf(w.defaults).FieldByIndex(field.Index)
	switch choices := w.choices[configKey(field)]; {
	case !own.IsZero():
	case len(choices) > 0:
		return reflect.ValueOf(choices[0]).Convert(field.Type)
	case w.connects:
		return reflect.ValueOf(connectionDefaults).FieldByIndex(field.Index)
	}
	return own
}

// allows reports whether a value is among its key's choices, if that has any.
func (w workload) allows(field reflect.StructField, value reflect.Value) bool {
	choices := w.choices[configKey(field)]
	return len(choices) == 0 || slices.Contains(choices, strings.ToLower(value.String()))
}

// actors returns how many nodes run the program, counted from the first.
func (c Config) actors(nodes int) int {
	if inPair := registry[c.Name].inPair; inPair != nil && inPair(c) {
		return min(nodes, pairSize)
	}
	return nodes
}
