package workloads

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/scenarios/internal/optionkeys"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

// A workload describes one built-in program, whose options are the struct O.
// Its own file registers it, so adding one changes no other.
type workload[O any] struct {
	name     string
	defaults O
	// choices has the words that a key allows. The first is the key's default.
	choices map[string][]string
	// mostNodes, if set, is the largest cluster that it runs on.
	mostNodes int
	program   func(O, *run) error

	// The other functions are optional. size returns the size of a message.
	size     func(O) units.Size
	validate func(O) error
	// inPair reports whether only the first two nodes run the program, which must
	// then pass two barriers before finish. Otherwise all the nodes run it.
	inPair func(O) bool
}

// registered is a workload without the type of its options.
type registered struct {
	keys      func() []string
	defaults  func() *yamldoc.Node
	choices   map[string][]string
	mostNodes int
	configure func(Config) (plan, error)
}

// A plan is a workload with its options decoded and checked.
type plan struct {
	program func(*run) error
	size    units.Size
	inPair  bool
}

var (
	registry = map[string]registered{}
	codec    = yamldoc.NewCodec(
		yamldoc.Enum("reliability level", via.Unreliable, via.ReliableDelivery, via.ReliableReception),
		yamldoc.Enum("operation", Send, Write, Read, Atomic),
		yamldoc.Enum("pattern", Pair, Ring, Incast, AllToAll),
	)
)

func register[O any](w workload[O]) {
	defaults := sync.OnceValue(func() *yamldoc.Node { return yamldoc.Encode(codec, w.defaults) })
	registry[w.name] = registered{optionkeys.Declare[O](codec), defaults, w.choices, w.mostNodes, w.configure}
}

func (w workload[O]) configure(c Config) (p plan, err error) {
	var options O
	for _, key := range slices.Sorted(maps.Keys(c.Options)) {
		value := &yamldoc.Node{Kind: yamldoc.Scalar, Text: c.Options[key]}
		if err := yamldoc.Decode(codec, yamldoc.PatchAt([]string{key}, value), &options); err != nil {
			return p, err
		}
	}
	p = plan{program: func(r *run) error { return w.program(options, r) }, inPair: w.inPair != nil && w.inPair(options)}
	if w.size != nil {
		p.size = w.size(options)
	}
	if p.size > via.MaxTransferSize {
		return p, yamldoc.Errorf("size", "%s is more than a message holds", p.size).Hintf("the most is %s", units.Size(via.MaxTransferSize))
	}
	if w.validate != nil {
		err = w.validate(options)
	}
	return p, err
}

// Names lists the workloads in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(registry)) }

func always[O any](O) bool { return true }

// allows reports whether a value is among its key's choices, if that has any.
func (w registered) allows(key, value string) bool {
	return w.choices[key] == nil || slices.Contains(w.choices[key], strings.ToLower(value))
}

// atMost returns an error if a count exceeds a limit. problem says what is too many.
func atMost(key string, count, limit int, problem string) error {
	if count > limit {
		return yamldoc.Errorf(key, "%d %s", count, problem).Hintf("the most is %d", limit)
	}
	return nil
}
