package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
)

// settings are the flags of a program, of which it uses some.
type settings struct {
	Size, Count, Threads, Idle int
}

// programs run on every node, and report through its metrics.
var programs = map[string]func(settings, *node.Node) error{
	"writes":      writes,
	"allocations": allocations,
	"msg":         roundTrips,
	"put":         accesses((*rma.Window).Put),
	"get":         accesses((*rma.Window).Get),
	"accumulate":  accesses(accumulate),
}

func init() {
	for name, program := range programs {
		node.Register(name, func(args []byte) (node.Program, error) {
			var s settings
			return func(n *node.Node) error { return program(s, n) }, json.Unmarshal(args, &s)
		})
	}
}

// runProgram takes PROGRAM [FLAGS], and runs that on two nodes of its own.
func runProgram(args []string) (readings, error) {
	name, program := args[0], programs[args[0]]
	if program == nil {
		return nil, fmt.Errorf("there is no program %q", name)
	}
	var s settings
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	kind := flags.String("nic", "emu", "veth, emu, or sim for the simulator")
	flags.IntVar(&s.Size, "size", 64, "the bytes of a message")
	flags.IntVar(&s.Count, "count", 1000, "how many operations to time")
	flags.IntVar(&s.Threads, "threads", 1, "how many threads share them")
	flags.IntVar(&s.Idle, "idle", 0, "how many more VIs are connected")
	_ = flags.Parse(args[1:]) // it exits on an error

	c := scenarios.Case{Topology: topology.Config{Nodes: topology.Numbered(2)}}
	options := scenarios.Options{Live: *kind != "sim", Registered: name, Program: func(n *node.Node) error { return program(s, n) }}
	if options.Live {
		c.Topology.NIC = topology.NICKind(*kind)
	}
	options.Args, _ = json.Marshal(s) // it holds only numbers
	result, err := c.Run(context.Background(), options)
	switch {
	case result.Failure != nil:
		return nil, result.Failure
	case result.Why != "":
		return nil, errors.New(result.Why)
	}
	return result.Metrics, err
}

// timeOnFirst runs work between two barriers, and reports how long it took on the first node.
func (s settings) timeOnFirst(n *node.Node, work func() error) error {
	n.Barrier()
	began := n.Now()
	if err := work(); err != nil {
		return err
	}
	if took := n.Now() - began; n.Index() == 0 {
		n.Metric("seconds", took.Seconds())
		n.Metric("per_second", float64(s.Count)/took.Seconds())
		n.Metric("each_us", microseconds(took)/float64(s.Count))
	}
	n.Barrier()
	return nil
}
