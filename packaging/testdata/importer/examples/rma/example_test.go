package rma_test

import (
	"errors"
	"fmt"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
)

// Three unlike machines each add 1.5 to a long double on the first.
func Example() {
	program := func(n *node.Node) error {
		world, err := rma.Open(n, rma.Config{})
		if err != nil {
			return err
		}
		format := world.Format(arch.LongDouble)
		window, err := world.NewWindow(rma.WindowConfig{Size: format.Size()})
		if err != nil {
			return err
		}
		number, counter := make([]byte, format.Size()), rma.Access{Rank: 0, Type: arch.LongDouble}
		if err := errors.Join(
			arch.Encode(number, format, 1.5),
			window.Accumulate(number, arch.Sum, counter),
			window.Fence(),
			window.Get(number, counter),
		); err != nil {
			return err
		}
		fmt.Println(format.Text(number), "as", format)
		return world.Close()
	}

	nodes := []topology.Node{{Name: "pc"}, {Name: "arm", Arch: arch.AArch64}, {Name: "power", Arch: arch.PPC64}}
	result, err := sim.Run(sim.Config{Topology: topology.Config{Nodes: nodes}}, program)
	fmt.Println(result.Failure, err)
	// Unordered output:
	// 4.5 as x87 in 16 bytes
	// 4.5 as IEEE quad
	// 4.5 as IBM double-double
	// <nil> <nil>
}

// The checker finds a missing In even on a unified window, where it does no harm.
func ExampleWindow_In() {
	program := func(n *node.Node) error {
		world, err := rma.Open(n, rma.Config{})
		if err != nil {
			return err
		}
		window, err := world.NewWindow(rma.WindowConfig{Size: 2, Check: true})
		if err != nil {
			return err
		}
		if err := errors.Join(window.Put([]byte(n.Name()), rma.Access{Rank: 1 - world.Rank()}), window.Fence()); err != nil {
			return err
		}
		if name := make([]byte, 2); world.Rank() == 0 {
			fmt.Println(window.Load(name, 0))
			fmt.Println(window.In(0, 2), window.Load(name, 0), string(name))
		}
		return world.Close()
	}

	result, err := sim.Run(sim.Config{Topology: topology.Config{Nodes: topology.Numbered(2)}}, program)
	fmt.Println(result.Failure, err)
	// Output:
	// rma: load without In, at byte 0 of rank 0; call In after the fence or lock, and before Load
	// <nil> <nil> n2
	// <nil> <nil>
}
