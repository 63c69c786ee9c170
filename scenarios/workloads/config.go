package workloads

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

// Config chooses a workload and sets it up. A zero field is not set. Every
// named workload takes a key, unless the key's "of" tag lists those that do.
type Config struct {
	// Name is empty if there is no workload, or it is Commands.
	Name        string          `json:"name,omitzero" file:"short"`
	Reliability via.Reliability `json:"reliability,omitzero"`
	// ConnectAttempts is how often a handshake frame is sent. If it is zero,
	// the frame is resent until ConnectTimeout.
	ConnectAttempts int           `json:"connect_attempts,omitzero" file:"nonzero"`
	ConnectTimeout  time.Duration `json:"connect_timeout,omitzero" file:"nonzero"`

	Threads int `json:"threads,omitzero" file:"nonzero" of:"multivisend csconn"`
	// Messages and Connections are for each thread.
	Messages    int `json:"messages,omitzero" file:"nonzero" of:"multivisend"`
	Connections int `json:"connections,omitzero" file:"nonzero" of:"csconn"`
	// Count is the round trips of pingpong, or the messages of each flow of stream.
	Count   int        `json:"count,omitzero" file:"nonzero" of:"pingpong stream"`
	Size    units.Size `json:"size,omitzero" file:"nonzero" of:"multivisend pingpong stream"`
	Op      Op         `json:"op,omitzero" of:"stream"`
	Pattern Pattern    `json:"pattern,omitzero" of:"stream"`

	// Dir is where the Commands run, from the folder of their file.
	Dir      string    `json:"dir,omitzero" of:"commands"`
	Commands []Command `json:"commands,omitzero" file:"nonzero" of:"commands"`
}

// Op is how a stream moves its data.
type Op string

// The operations.
const (
	Send  Op = "send"
	Write Op = "write" // RDMA write
	Read  Op = "read"  // RDMA read
)

// Ops lists every operation.
func Ops() []Op { return []Op{Send, Write, Read} }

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

const (
	maxThreads = 4096
	// multivisend posts a receive for every message before it starts.
	maxPostedReceives = 1 << 20
	maxPostedBytes    = units.GiB
	// Each of its messages starts with its thread and number.
	minMultivisendSize = 8
)

var (
	sharedDefaults = Config{Reliability: via.ReliableDelivery, ConnectTimeout: 10 * time.Second}
	ownDefaults    = map[string]Config{
		"multivisend": {Threads: 64, Messages: 100, Size: 64},
		"csconn":      {Threads: 64, Connections: 4},
		"pingpong":    {Size: 64, Count: 10000},
		"stream":      {Size: 64 * units.KiB, Count: 1000, Op: Send, Pattern: Pair},
	}
)

// Names lists the workloads in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(ownDefaults)) }

// Keys lists the keys that c's workload takes.
func (c Config) Keys() []string {
	var keys []string
	for field := range reflect.TypeFor[Config]().Fields() {
		if c.takes(field) {
			keys = append(keys, configKey(field))
		}
	}
	return keys
}

func (c Config) takes(field reflect.StructField) bool {
	takers, limited := field.Tag.Lookup("of")
	if c.Name == "" && len(c.Commands) > 0 {
		return takers == "commands"
	}
	return !limited || slices.Contains(strings.Fields(takers), c.Name)
}

func configKey(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// As returns c for another workload, without the keys that that one does not take.
func (c Config) As(name string) Config {
	c.Name = name
	for field, value := range reflect.ValueOf(&c).Elem().Fields() {
		if !c.takes(field) {
			value.SetZero()
		}
	}
	return c
}

// WithDefaults returns c with the default of each key that is not set.
func (c Config) WithDefaults() Config {
	if c.Name == "" {
		return c
	}
	for _, defaults := range []Config{ownDefaults[c.Name], sharedDefaults} {
		for field, value := range reflect.ValueOf(&c).Elem().Fields() {
			if value.IsZero() {
				value.Set(reflect.ValueOf(defaults).FieldByIndex(field.Index))
			}
		}
	}
	return c
}

// Validate returns the first reason why c, with its defaults, cannot run.
func (c Config) Validate() error {
	subject, keys := c.Name, c.Keys()[1:]
	switch {
	case reflect.ValueOf(c).IsZero():
		return nil
	case c.Name == "" && len(c.Commands) > 0:
		subject, keys = "a workload of commands", c.Keys()
	case c.Name == "":
		return yamldoc.Errorf("", "the workload has no name").Hintf(`add one: %s; or add "commands"`, text.Suggest("", Names()))
	case !slices.Contains(Names(), c.Name):
		return yamldoc.Errorf("name", "unknown workload %s", text.Quote(c.Name)).Hintf("%s", text.Suggest(c.Name, Names()))
	}
	for field, value := range reflect.ValueOf(c).Fields() {
		if !value.IsZero() && !c.takes(field) {
			return yamldoc.Errorf(configKey(field), "%s does not take this key", subject).
				Hintf("it takes %s", strings.Join(keys, ", "))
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
	case c.Op == Read && c.Reliability == via.Unreliable:
		return yamldoc.Errorf("op", "an unreliable VI cannot read remote memory").
			Hintf("set reliability to %s or %s", via.ReliableDelivery, via.ReliableReception)
	case c.Name != "multivisend":
		return nil
	case c.Size < minMultivisendSize:
		return yamldoc.Errorf("size", "%d bytes cannot hold a message's thread and number", c.Size).
			Hintf("the least is %d", minMultivisendSize)
	case c.Messages > maxPostedReceives/c.Threads:
		return yamldoc.Errorf("messages", "%d threads of %d messages are too many", c.Threads, c.Messages).
			Hintf("a receive is posted for each first, so threads times messages is at most %d", maxPostedReceives)
	case c.Size > maxPostedBytes/units.Size(c.Threads*c.Messages):
		return yamldoc.Errorf("size", "%d messages of %s are too much", c.Threads*c.Messages, c.Size).
			Hintf("a receive is posted for each first, so together they take at most %s", maxPostedBytes)
	}
	return nil
}
