package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui"
	"github.com/vianet/vianet/watch"
)

const (
	// mostTalkers bounds the processes that traffic starts.
	mostTalkers = 8
	// trafficEvery is the time between two messages of all nodes together. With
	// their acknowledgements, they are few enough for top to list every frame.
	trafficEvery = 2 * time.Millisecond
)

func trafficCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "traffic",
		Short: "Keep light VI traffic going on a cluster, to watch in top",
		Long: fmt.Sprintf(`Pass small reliable messages round a ring of the first %d nodes, up to %d a second in all.
It is a run of the heartbeat workload, so it restarts the counters, and no other run can share the cluster.
It ends after its time, at Ctrl-C or with the cluster, and with status 1 if faults broke every connection.`, mostTalkers, time.Second/trafficEvery),
		Example: "  vianet traffic\n  vianet traffic --for 10s",
		Args:    cobra.NoArgs,
	}
	length := cmd.Flags().Duration("for", 5*time.Minute, "how long to go on")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *length <= 0 {
			return usageError(cmd, errors.New("--for must be above 0"))
		}
		return nil
	}
	return onCluster(cmd, func(c *cluster.Cluster, _ []string) error { return sendTraffic(cmd, c, *length) })
}

func sendTraffic(cmd *cobra.Command, c *cluster.Cluster, length time.Duration) error {
	status, err := c.Status()
	if err != nil {
		return err
	}
	nodes := localNodes(status)
	if len(nodes) < 2 {
		return fmt.Errorf("traffic needs two nodes on this machine, and cluster %q has %d\n  hint: start one with 'vianet up --nodes 4'", status.Name, len(nodes))
	}
	nodes = nodes[:min(len(nodes), mostTalkers)]
	scenario, err := endlessRing(nodes, status.Seed)
	if err != nil {
		return err
	}
	interruptible(cmd)
	ctx, cancel := context.WithTimeout(cmd.Context(), length)
	defer cancel()
	announce := func(scenarios.Case, watch.Network) (done func() error, err error) {
		cmd.PrintErrf("sending among %d nodes for %v; Ctrl-C stops\n", len(nodes), length)
		return nil, nil //nolint:nilnil // there is nothing to do at the end
	}
	result, err := scenario.Run(ctx, scenarios.Options{Live: true, Cluster: status.Name, Watchers: []scenarios.Watcher{announce}})
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, cluster.ErrNotUp):
		return exitError{cause: err} // as good an end as Ctrl-C
	case err != nil:
		return err
	}
	return exitError{status: statusFailed, cause: ui.WriteResult(cmd.OutOrStdout(), scenario, result)}
}

// endlessRing is a scenario that ends only by failing.
func endlessRing(nodes []string, seed uint64) (*scenarios.Scenario, error) {
	const file = `{name: traffic, nodes: %s, seed: %d, timeout: 1000h, workload: {name: heartbeat, count: %d, interval: %v}}`
	names, err := json.Marshal(nodes)
	if err != nil {
		return nil, err
	}
	interval := trafficEvery * time.Duration(len(nodes))
	return scenarios.Parse("traffic", fmt.Appendf(nil, file, names, seed, math.MaxInt32, interval), scenarios.Overrides{})
}

// localNodes names the nodes that run on this machine.
func localNodes(status cluster.Status) (names []string) {
	for _, n := range status.Nodes {
		if !n.Remote {
			names = append(names, n.Name)
		}
	}
	return names
}
