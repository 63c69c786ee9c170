package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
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

func (c Case) runOnOwnCluster(ctx context.Context, options Options) (CaseResult, error) {
	own, err := cluster.Start(cluster.Config{Topology: c.Topology, Seed: c.Seed})
	if err != nil {
		return CaseResult{}, err
	}
	r, err := c.runOn(ctx, own, nil, options)
	if err == nil && options.Keep && r.Failure != nil {
		r.Kept = own.Name()
		return r, errors.Join(own.Detach(), own.Close())
	}
	return r, errors.Join(err, own.Down())
}

// runOnNamedCluster adds the case's rules to the cluster's own for the length of the run.
func (c Case) runOnNamedCluster(ctx context.Context, options Options) (CaseResult, error) {
	named, err := cluster.Find(options.Cluster)
	if err != nil {
		return CaseResult{}, err
	}
	defer named.Close()
	status, err := named.Status()
	if err != nil {
		return CaseResult{}, err
	}
	var standing, displaced []faults.Rule
	for _, s := range status.Rules {
		if slices.ContainsFunc(c.Faults, func(r faults.Rule) bool { return r.Name == s.Name }) {
			displaced = append(displaced, s.Rule)
		} else {
			standing = append(standing, s.Rule)
		}
	}
	r, err := c.runOn(ctx, named, standing, options)
	for _, rule := range c.Faults {
		_ = named.RemoveRule(rule.Name) // the run may not have begun, or a user may have removed it
	}
	for _, rule := range displaced {
		_, restoreErr := named.AddRule(rule)
		err = errors.Join(err, restoreErr)
	}
	return r, err
}

func (c Case) runOn(ctx context.Context, on *cluster.Cluster, standing []faults.Rule, options Options) (CaseResult, error) {
	args, err := json.Marshal(c.Workload)
	if err != nil {
		return CaseResult{}, err
	}
	program := cluster.Program{
		Name: workloadProgram, Args: args,
		Seed: c.Seed, Faults: slices.Concat(c.Faults, standing), Timeout: c.Timeout, Log: options.Log,
	}
	for _, n := range c.Topology.Nodes {
		program.Nodes = append(program.Nodes, n.Name)
	}
	report, status, err := on.RunProgram(ctx, program)
	if err != nil {
		return CaseResult{}, err
	}
	return c.judge(report, status.Frames, status.Rules), nil
}
