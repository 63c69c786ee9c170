package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui"
)

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay SCENARIO",
		Short: "Reproduce a recorded failure, and explain it",
		Long: "Replay runs a scenario, and shows the check that failed, the faults that fired and the frames around them.\n" +
			"It succeeds while the failure under 'found' reproduces. Without one, it checks 'expect' as run does.",
		Example: "  vianet replay bug.yaml\n  vianet replay multivisend --case lossy",
	}
	return playCommand(cmd, true, func(w io.Writer, _ string, _ *scenarioFlags, s *scenarios.Scenario, result scenarios.Result) error {
		return ui.WriteAccount(w, s, result, true)
	})
}
