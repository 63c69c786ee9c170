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

	// keys are those that it takes. Register fills them in, and completes defaults.
	keys []string
}

var registry = map[string]workload{}

func register(w workload) {
	w.defaults.Name = w.name
	for key, value := range w.defaults.fields() {
		if choices := w.choices[key]; len(choices) > 0 {
			value.SetString(choices[0])
		}
		if !value.IsZero() || w.connects && slices.Contains(connectionKeys, key) {
			w.keys = append(w.keys, key)
		}
	}
	if w.connects {
		w.defaults.fillFrom(&connectionDefaults)
	}
	registry[w.name] = w
}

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

// allows reports whether a value is among its key's choices, if that has any.
func (w workload) allows(key string, value reflect.Value) bool {
	choices := w.choices[key]
	return len(choices) == 0 || slices.Contains(choices, strings.ToLower(value.String()))
}

// actors returns how many nodes run the program, counted from the first.
func (c Config) actors(nodes int) int {
	if inPair := registry[c.Name].inPair; inPair != nil && inPair(c) {
		return min(nodes, pairSize)
	}
	return nodes
}
