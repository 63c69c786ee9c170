package msg_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
)

func TestMain(m *testing.M) {
	cluster.Init()
	node.Init()
	m.Run()
}

// fataler is a testing.TB or a rapid.T.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// job is a simulated cluster and its ranks.
type job struct {
	nodes  int
	config msg.Config
	seed   uint64
	rules  []faults.Rule
}

var lossy = []faults.Rule{{Name: "lossy", Loss: &faults.Loss{Rate: 5 * units.Percent}}}

// run simulates a program whose checks panic, which fails the run.
func (j job) run(t fataler, program node.Program) sim.Result {
	t.Helper()
	config := sim.Config{Topology: topology.Config{Nodes: topology.Numbered(j.nodes)}, Seed: j.seed, Faults: j.rules}
	result, err := sim.Run(config, program)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return result
}

func ranksOf(config msg.Config, program func(*msg.Comm)) node.Program {
	return func(n *node.Node) error {
		return msg.Run(n, config, func(c *msg.Comm) error {
			program(c)
			return nil
		})
	}
}

func (j job) pass(t fataler, program func(*msg.Comm)) sim.Result {
	t.Helper()
	return j.succeed(t, ranksOf(j.config, program))
}

func (j job) succeed(t fataler, program node.Program) sim.Result {
	t.Helper()
	result := j.run(t, program)
	if result.Failure != nil {
		t.Fatalf("seed %d: %v", j.seed, result.Failure)
	}
	return result
}

func (j job) fail(t fataler, kind node.Kind, detail string, program func(*msg.Comm)) {
	t.Helper()
	if f := j.run(t, ranksOf(j.config, program)).Failure; f == nil || f.Kind != kind || !strings.Contains(f.Detail, detail) {
		t.Fatalf("got %v, want %s with %q", f, kind, detail)
	}
}

func errOf[T any](_ T, err error) error { return err }

func want[T comparable](what string, got, want T) {
	if got != want {
		panic(fmt.Sprintf("%s: got %v, want %v", what, got, want))
	}
}

func wantError(got, want error) {
	if !errors.Is(got, want) {
		panic(fmt.Sprintf("got the error %v, want %v", got, want))
	}
}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}
