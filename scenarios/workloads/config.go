package workloads

import (
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

// Config chooses a workload and sets it up. A zero field is not set. Each workload
// takes only some of the keys, which Keys lists.
type Config struct {
	// Name is empty if there is no workload, or it is Commands.
	Name        string          `json:"name,omitzero" file:"short" help:"a built-in workload"`
	Reliability via.Reliability `json:"reliability,omitzero" help:"the level of the workload's VIs"`
	// ConnectAttempts is how often a handshake frame is sent. If it is zero,
	// the frame is resent until ConnectTimeout.
	ConnectAttempts int           `json:"connect_attempts,omitzero" file:"nonzero" help:"send a handshake frame at most this often"`
	ConnectTimeout  time.Duration `json:"connect_timeout,omitzero" file:"nonzero" help:"how long connecting may take"`
	// PeerTimeout is that of via.Config.
	PeerTimeout time.Duration `json:"peer_timeout,omitzero" file:"nonzero" help:"give up a peer that is silent for this long"`

	Threads int `json:"threads,omitzero" file:"nonzero" help:"how many threads"`
	// Messages and Connections are for each thread.
	Messages    int `json:"messages,omitzero" file:"nonzero" help:"how many messages each thread sends"`
	Connections int `json:"connections,omitzero" file:"nonzero" help:"how many connections each thread makes"`
	// Count is the round trips of pingpong, or the messages of each flow of stream.
	Count   int        `json:"count,omitzero" file:"nonzero" help:"how many round trips, calls, or messages of each flow"`
	Size    units.Size `json:"size,omitzero" file:"nonzero" help:"the size of a message: 64KiB"`
	Op      Op         `json:"op,omitzero" help:"how a stream moves its data"`
	Pattern Pattern    `json:"pattern,omitzero" help:"which nodes send to which"`

	// Interval is the pause between messages.
	Interval time.Duration `json:"interval,omitzero" file:"nonzero" help:"the pause between messages: 20ms"`

	// Ranks is how many processes of a parallel job each node has.
	Ranks int `json:"ranks,omitzero" file:"nonzero" help:"how many ranks each node has"`
	// Each workload that takes one of these has its own words for it. Variant
	// chooses among versions of a program, such as one with a bug and one without.
	Variant   string `json:"variant,omitzero" help:"which version of the program, such as the one with the bug"`
	Placement string `json:"placement,omitzero" help:"the order in which eager-ring's NIC places data"`
	Memory    string `json:"memory,omitzero" help:"the memory model of window-sync"`
	Copy      string `json:"copy,omitzero" help:"how stale-registration copies a tile"`
	Type      string `json:"type,omitzero" help:"the type of the counter of mixed-atomics"`
	Check     string `json:"check,omitzero" help:"whether window-sync runs the checker"`

	// Dir is where the Commands run, from the folder of their file.
	Dir      string    `json:"dir,omitzero" help:"where the commands run, from the folder of this file"`
	Commands []Command `json:"commands,omitzero" file:"nonzero" help:"programs to run live, in place of a built-in workload"`
}

// Op is how a stream moves its data.
type Op string

// The operations.
const (
	Send   Op = "send"
	Write  Op = "write"  // RDMA write
	Read   Op = "read"   // RDMA read
	Atomic Op = "atomic" // fetch-and-add
)

// Ops lists every operation.
func Ops() []Op { return []Op{Send, Write, Read, Atomic} }

// fetches reports whether the receiver of the data does the work.
func (o Op) fetches() bool { return o == Read || o == Atomic }

// Pattern is which nodes a stream's flows join.
type Pattern string

// The patterns.
const (
	Pair     Pattern = "pair"       // the first node to the second
	Ring     Pattern = "ring"       // each node to the next
	Incast   Pattern = "incast"     // every other node to the first
	AllToAll Pattern = "all-to-all" // every node to every other
)

// Patterns lists every pattern.
func Patterns() []Pattern { return []Pattern{Pair, Ring, Incast, AllToAll} }

const maxThreads = 4096

// Keys lists the keys that c's workload takes.
func (c Config) Keys() []string { return slices.Clone(c.keys()) }

func (c *Config) keys() []string {
	switch {
	case c.Name == "" && len(c.Commands) > 0:
		return []string{"dir", "commands"}
	case c.Name == "":
		return append([]string{"name"}, connectionKeys...)
	}
	if w, ok := registry[c.Name]; ok {
		return w.keys
	}
	return []string{"name"}
}

// configKeys has the key of each field of Config, since tags are slow to read.
var configKeys = func() (keys []string) {
	for field := range reflect.TypeFor[Config]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}()

// fields yields each key with its field, which can be set.
func (c *Config) fields() iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		fields := reflect.ValueOf(c).Elem()
		for i, key := range configKeys {
			if !yield(key, fields.Field(i)) {
				return
			}
		}
	}
}

// fillFrom sets each field that is zero to that of defaults.
func (c *Config) fillFrom(defaults *Config) {
	own, theirs := reflect.ValueOf(c).Elem(), reflect.ValueOf(defaults).Elem()
	for i := range configKeys {
		if field := own.Field(i); field.IsZero() {
			field.Set(theirs.Field(i))
		}
	}
}

// As returns c for another workload, without the keys and words that that one does not take.
func (c Config) As(name string) Config {
	c.Name = name
	w, keys := registry[name], c.keys()
	for key, value := range c.fields() {
		if !slices.Contains(keys, key) || !w.allows(key, value) {
			value.SetZero()
		}
	}
	return c
}

// WithDefaults returns c with the default of each key that is not set.
func (c Config) WithDefaults() Config {
	w := registry[c.Name]
	c.fillFrom(&w.defaults)
	for key, value := range c.fields() {
		if w.choices[key] != nil {
			value.SetString(strings.ToLower(value.String()))
		}
	}
	return c
}

// Validate returns the first reason why c, with its defaults, cannot run.
func (c Config) Validate() error {
	w, known := registry[c.Name]
	keys := c.keys()
	subject, offered := c.Name, keys[1:]
	switch {
	case reflect.ValueOf(c).IsZero():
		return nil
	case c.Name == "" && len(c.Commands) > 0:
		subject, offered = "a workload of commands", keys
	case c.Name == "":
		return yamldoc.Errorf("", "the workload has no name").Hintf(`add one: %s; or add "commands"`, text.Suggest("", Names()))
	case !known:
		return yamldoc.Errorf("name", "unknown workload %s", text.Quote(c.Name)).Hintf("%s", text.Suggest(c.Name, Names()))
	}
	for key, value := range c.fields() {
		switch {
		case value.IsZero():
		case !slices.Contains(keys, key):
			return yamldoc.Errorf(key, "%s does not take this key", subject).Hintf("it takes %s", strings.Join(offered, ", "))
		case !w.allows(key, value):
			return yamldoc.Errorf(key, "%s has no %s %s", subject, key, text.Quote(value.String())).
				Hintf("%s", text.Suggest(value.String(), w.choices[key]))
		}
	}
	return c.WithDefaults().validateValues()
}

func (c Config) validateValues() error {
	switch {
	case len(c.Commands) > 0:
		return c.validateCommands()
	case c.Threads > maxThreads:
		return yamldoc.Errorf("threads", "%d threads are too many", c.Threads).Hintf("the most is %d", maxThreads)
	case c.Size > via.MaxTransferSize:
		return yamldoc.Errorf("size", "%s is more than a message holds", c.Size).
			Hintf("the most is %s", units.Size(via.MaxTransferSize))
	case registry[c.Name].validate != nil:
		return registry[c.Name].validate(c)
	}
	return nil
}

// CheckNodes returns why c cannot run on the nodes of these names, if it cannot.
func (c Config) CheckNodes(names []string) error {
	if least := registry[c.Name].leastNodes; len(names) < least {
		return yamldoc.Errorf("name", "%s needs %d nodes, and the cluster has %d", c.Name, least, len(names)).Hintf("set nodes to %d or more", least)
	}
	if most := registry[c.Name].mostNodes; most > 0 && len(names) > most {
		return yamldoc.Errorf("name", "%s takes at most %d nodes, and the cluster has %d", c.Name, most, len(names)).Hintf("set nodes to %d or fewer", most)
	}
	return c.checkCommandNodes(names)
}
