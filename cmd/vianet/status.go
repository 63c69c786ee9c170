package main

import (
	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/view/cli"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show a cluster's nodes, links, rules and counters",
		Example: "  vianet status\n  vianet status --name big --json",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return onCluster(cmd, func(c *cluster.Cluster, _ []string) error {
		status, err := c.Status()
		if err != nil {
			return err
		}
		return printResult(cmd, *asJSON, status, cli.StatusLines(status)...)
	})
}
