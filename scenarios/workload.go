package scenarios

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads"
)

const workloadProgram = "workload"

func init() {
	node.Register(workloadProgram, func(args []byte) (node.Program, error) {
		var config workloads.Config
		if err := json.Unmarshal(args, &config); err != nil {
			return nil, err
		}
		return config.Program()
	})
}

// Check returns why the case cannot run with these options, if it cannot.
func (c Case) Check(options Options) error {
	if c.Workload.Name == "" && options.Program == nil && options.Registered == "" {
		return fmt.Errorf("case %s has no workload to run\n  hint: add one, such as 'workload: pingpong'; "+
			"a file without one is for 'vianet up', or for the Go test that saved it", text.Quote(c.Name))
	}
	return nil
}

// program returns what to simulate.
func (c Case) program(options Options) (node.Program, error) {
	if options.Program != nil {
		return options.Program, nil
	}
	return c.Workload.Program()
}

// runLive runs the workload on a cluster, under the given rules.
func (c Case) runLive(ctx context.Context, on *cluster.Cluster, rules []faults.Rule, options Options) (node.Report, cluster.Status, error) {
	program := cluster.Program{
		Name: options.Registered, Nodes: nodeNames(c.Topology.Nodes),
		Seed: c.Seed, Faults: rules, Timeout: c.Timeout, Log: options.Log,
	}
	if program.Name == "" {
		args, err := json.Marshal(c.Workload)
		if err != nil {
			return node.Report{}, cluster.Status{}, err
		}
		program.Name, program.Args = workloadProgram, args
	}
	return on.RunProgram(ctx, program)
}
