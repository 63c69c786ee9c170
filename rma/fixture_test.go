package rma_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
)

func TestMain(m *testing.M) {
	cluster.Init()
	node.Init()
	m.Run()
}

var fivePercent = []faults.Rule{{Name: "lossy", Loss: &faults.Loss{Rate: 5 * units.Percent}}}

func machines(archs ...arch.Arch) topology.Config {
	nodes := topology.Numbered(len(archs))
	for i := range nodes {
		nodes[i].Arch = archs[i]
	}
	return topology.Config{Nodes: nodes}
}

func alike(count int) sim.Config { return sim.Config{Topology: machines(make([]arch.Arch, count)...)} }

// A rank is one node's part of a test. Its checks panic, which fails the run.
type rank struct {
	*rma.World
	node *node.Node
}

func ranks(config rma.Config, program func(rank)) node.Program {
	return func(n *node.Node) error {
		world, err := rma.Open(n, config)
		if err != nil {
			return err
		}
		program(rank{world, n})
		return world.Close()
	}
}

func simulate(t interface{ Fatal(...any) }, config sim.Config, program node.Program) sim.Result {
	result, err := sim.Run(config, program)
	if err != nil || result.Failure != nil {
		t.Fatal(err, result.Failure)
	}
	return result
}

func assert(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}

func (r rank) window(t arch.Type, elements int) *rma.Window {
	return must.Get(r.NewWindow(rma.WindowConfig{Size: elements * r.Format(t).Size()}))
}

func (r rank) encode(t arch.Type, numbers ...int64) []byte {
	memory := make([]byte, len(numbers)*r.Format(t).Size())
	must.Do(arch.Encode(memory, r.Format(t), numbers...))
	return memory
}

func (r rank) decode(t arch.Type, memory []byte) (numbers []int64) {
	for number := range slices.Chunk(memory, r.Format(t).Size()) {
		numbers = append(numbers, must.Get(arch.Decode[int64](number, r.Format(t))))
	}
	return numbers
}

func (r rank) get(w *rma.Window, a rma.Access, count int) []int64 {
	memory := make([]byte, count*r.Format(a.Type).Size())
	must.Do(w.Get(memory, a))
	return r.decode(a.Type, memory)
}
