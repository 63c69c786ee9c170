package main

import (
	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/view/cli"
	"github.com/vianet/vianet/scenarios"
)

func scenariosCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scenarios [NAME]",
		Short: "List the built-in scenarios, or print one to start from",
		Example: `  vianet scenarios
  vianet scenarios csconn > my.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			summaries, lines, err := cli.Gallery()
			if err != nil {
				return err
			}
			return printResult(cmd, *asJSON, summaries, lines...)
		}
		source, err := scenarios.Source(args[0])
		if err != nil {
			return err
		}
		if !*asJSON {
			_, err = cmd.OutOrStdout().Write(source)
			return err
		}
		scenario, err := scenarios.Parse(args[0], source, scenarios.Overrides{})
		if err != nil {
			return err
		}
		return printJSON(cmd.OutOrStdout(), scenario)
	}
	return cmd
}
