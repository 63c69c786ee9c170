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

// onStatus is onCluster for a command that needs only the cluster's status.
func onStatus(cmd *cobra.Command, run func(cluster.Status) error) *cobra.Command {
	return onCluster(cmd, func(c *cluster.Cluster, _ []string) error {
		status, err := c.Status()
		if err != nil {
			return err
		}
		return run(status)
	})
}
