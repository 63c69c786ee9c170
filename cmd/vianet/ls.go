package main

import (
	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/view/cli"
)

func lsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List your clusters",
		Example: "  vianet ls\n  vianet ls --json",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clusters, err := cluster.List()
		if err != nil {
			return err
		}
		entries, lines := cli.ListClusters(clusters, cmd.ErrOrStderr())
		return printResult(cmd, *asJSON, entries, lines...)
	}
	return cmd
}
