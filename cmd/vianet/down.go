package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
)

func downCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "down",
		Short:   "Stop a cluster and everything that runs in it",
		Example: "  vianet down\n  vianet down --name big\n  vianet down --all",
		Args:    cobra.NoArgs,
	}
	all := cmd.Flags().Bool("all", false, "stop every cluster of yours")
	asJSON := cmd.Flags().Bool("json", false, "print the names of the clusters as JSON")
	stop := func(clusters ...*cluster.Cluster) (err error) {
		names, lines := []string{}, []string{}
		for _, c := range clusters {
			if failure := c.Down(); failure != nil {
				err = errors.Join(err, failure)
				continue
			}
			names, lines = append(names, c.Name()), append(lines, "cluster "+c.Name()+" is down")
		}
		return errors.Join(err, printResult(cmd, *asJSON, names, lines...))
	}
	stopOne := onCluster(cmd, func(c *cluster.Cluster, _ []string) error { return stop(c) }).RunE
	cmd.MarkFlagsMutuallyExclusive("all", "name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*all {
			return stopOne(cmd, args)
		}
		clusters, err := cluster.List()
		if err != nil {
			return err
		}
		return stop(clusters...)
	}
	return cmd
}
