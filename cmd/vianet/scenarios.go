package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/text"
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
			return listGallery(cmd.OutOrStdout(), *asJSON)
		}
		return printGalleryFile(cmd.OutOrStdout(), args[0], *asJSON)
	}
	return cmd
}

// scenarioSummary is what "scenarios" and "validate" say about a scenario.
type scenarioSummary struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Cases       []string `json:"cases"`
}

func summarize(scenario *scenarios.Scenario) scenarioSummary {
	summary := scenarioSummary{Name: scenario.Name, Description: text.Printable(scenario.Description)}
	for i := range scenario.Cases {
		summary.Cases = append(summary.Cases, scenario.Cases[i].Name)
	}
	return summary
}

func listGallery(out io.Writer, asJSON bool) error {
	var summaries []scenarioSummary
	rows := []string{"NAME\tCASES\tDESCRIPTION"}
	for _, name := range scenarios.Gallery() {
		scenario, err := scenarios.Load(name, scenarios.Overrides{})
		if err != nil {
			return err
		}
		summaries = append(summaries, summarize(scenario))
		rows = append(rows, fmt.Sprintf("%s\t%d\t%s", name, len(scenario.Cases), scenario.Description))
	}
	return printResult(out, asJSON, summaries, rows...)
}

func printGalleryFile(out io.Writer, name string, asJSON bool) error {
	source, err := scenarios.Source(name)
	if err != nil {
		return err
	}
	if !asJSON {
		_, err = out.Write(source)
		return err
	}
	scenario, err := scenarios.Parse(name, source, scenarios.Overrides{})
	if err != nil {
		return err
	}
	return printJSON(out, scenario)
}
