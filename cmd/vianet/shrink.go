package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/scenarios/search"
)

func shrinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shrink SCENARIO -o FILE",
		Short:   "Cut a failing scenario to faults of which none can be removed",
		Example: "  vianet shrink multivisend --case lossy -o bug.yaml\n  vianet shrink recording.yaml --live --trials 5 -o bug.yaml",
	}
	f := bindSearchFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.output == "" {
			return usageError(cmd, errors.New("shrink needs a file to write to, as in -o bug.yaml"))
		}
		switch result, err := f.run(cmd, args[0], "trial", search.Shrink); {
		case err != nil:
			return err
		case result.Interrupted:
			return exitError{status: statusInterrupted}
		case result.Unrepeatable:
			return exitError{status: statusFailed}
		}
		return nil
	}
	return cmd
}
