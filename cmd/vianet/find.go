package main

import (
	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
)

// onCluster gives cmd the --name flag, and makes it run on that cluster.
func onCluster(cmd *cobra.Command, run func(c *cluster.Cluster, args []string) error) *cobra.Command {
	name := cmd.Flags().String("name", "", "the cluster's `NAME`, if more than one is up")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c, err := cluster.Find(*name)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(c, args)
	}
	return cmd
}
