package scenarios

import (
	"context"
	"errors"
	"slices"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
)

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
	report, status, err := c.runLive(ctx, on, slices.Concat(c.Faults, standing), options)
	if err != nil {
		return CaseResult{}, err
	}
	return c.judge(report, status.Frames, status.Rules, options), nil
}
