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
	return onStatus(cmd, func(status cluster.Status) error {
		return printResult(cmd, *asJSON, status, cli.StatusLines(status)...)
	})
}
