package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui"
)

func runCommand() *cobra.Command {
	var options scenarios.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "run SCENARIO",
		Short: "Run a built-in scenario or a file, and check each case's outcome",
		Example: "  vianet run multivisend\n" +
			"  vianet run csconn --live\n" +
			"  vianet run my.yaml --case lossy --set faults.lossy.loss=5% --repeat 20",
		Args: cobra.ExactArgs(1),
	}
	overrides := bindOverrides(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&options.Live, "live", false, "run on real namespaces, in place of the simulator")
	flags.StringVar(&options.Cluster, "name", "", "with --live, use the cluster of this `NAME`, which is already up")
	flags.BoolVar(&options.Keep, "keep", false, "with --live, leave the cluster of a failed case up")
	flags.IntVar(&options.Repeat, "repeat", 1, "run each case `N` times; simulated, each run takes the next seed")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.MarkFlagsMutuallyExclusive("name", "keep")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case options.Repeat < 1:
			return usageError(cmd, errors.New("--repeat must be 1 or more"))
		case !options.Live && (options.Keep || options.Cluster != ""):
			return usageError(cmd, errors.New("--name and --keep need --live"))
		}
		scenario, err := scenarios.Load(args[0], *overrides)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		if options.Cluster != "" {
			// The run's rules must come off a cluster that outlives it.
			var stop func()
			ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
		}
		options.Log = func(node string, at time.Duration, line string) {
			cmd.PrintErrf("%v %s: %s\n", at, node, text.Printable(line))
		}
		result, err := scenario.Run(ctx, options)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if asJSON {
			err = printJSON(out, result)
		} else if err = ui.WriteResult(out, scenario, result); err == nil {
			_, err = fmt.Fprintf(out, "\n%s\n", ui.Next(args[0], *overrides, result))
		}
		if err == nil && !result.OK {
			return exitError{status: statusFailed}
		}
		return err
	}
	return cmd
}
