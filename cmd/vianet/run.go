package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run SCENARIO",
		Short: "Run a built-in scenario or a file, and check each case's outcome",
		Example: "  vianet run multivisend\n" +
			"  vianet run multivisend --case lossy --live --record lossy.yaml\n" +
			"  vianet run my.yaml --case lossy --set faults.lossy.loss=5% --repeat 20",
	}
	return playCommand(cmd, false, func(w io.Writer, source string, f *scenarioFlags, s *scenarios.Scenario, result scenarios.Result) error {
		if err := ui.WriteResult(w, s, result); err != nil {
			return err
		}
		return ui.WriteNext(w, ui.AfterRun(source, f.options.Cluster, *f.overrides, s, result, f.output))
	})
}
