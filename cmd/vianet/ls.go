package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
)

// listed is what "ls" says of a cluster.
type listed struct {
	Name  string `json:"name"`
	PID   int    `json:"pid"`
	Nodes int    `json:"nodes"`
	Rules int    `json:"rules"`
	// Error says why the cluster did not tell the rest.
	Error string `json:"error,omitempty"`
}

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
		entries, lines := []listed{}, []string{"NAME\tPID\tNODES\tRULES"}
		for _, c := range clusters {
			status, err := c.Status()
			_ = c.Close()
			entry := listed{Name: c.Name(), PID: c.PID(), Nodes: len(status.Nodes), Rules: len(status.Rules)}
			line := fmt.Sprintf("%s\t%d\t%d\t%d", entry.Name, entry.PID, entry.Nodes, entry.Rules)
			if errors.Is(err, cluster.ErrNotUp) {
				continue
			} else if err != nil {
				entry.Error, line = err.Error(), fmt.Sprintf("%s\t%d\t?\t?", entry.Name, entry.PID)
				cmd.PrintErrf("vianet: %s: %v\n", entry.Name, err)
			}
			entries, lines = append(entries, entry), append(lines, line)
		}
		return printResult(cmd.OutOrStdout(), *asJSON, entries, lines...)
	}
	return cmd
}
