package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
)

// A player runs a scenario.
type player func(context.Context, *scenarios.Scenario, scenarios.Options) (scenarios.Result, error)

// An extra adds to a player what one flag asks for, if it was given. It first
// refuses what could not work with the scenario from source.
type extra func(source string, next player) (player, error)

func (f *scenarioFlags) play(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
	if f.output != "" {
		return s.Record(ctx, options, f.output)
	}
	return s.Run(ctx, options)
}

// playCommand completes run and replay, which differ in what they check and show.
func playCommand(cmd *cobra.Command, replay bool, show func(io.Writer, string, *scenarioFlags, *scenarios.Scenario, scenarios.Result) error) *cobra.Command {
	f := bindScenarioFlags(cmd)
	flags, options := cmd.Flags(), &f.options
	flags.StringVar(&options.Cluster, "name", "", "with --live, use the cluster of this `NAME`, which is already up")
	flags.BoolVar(&options.Keep, "keep", false, "with --live, leave the cluster of a failed case up")
	flags.IntVar(&options.Repeat, "repeat", 1, "run each case `N` times; simulated, each run takes the next seed")
	flags.StringVar(&f.output, "record", "", "write the run's faults to `FILE`, as a scenario that repeats it")
	cmd.MarkFlagsMutuallyExclusive("name", "keep")
	// The screen is innermost, so that what the others print is not lost with it.
	extras := []extra{bindWatch(cmd, f), bindPcap(cmd, f), bindHTML(cmd, f)}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case options.Repeat < 1:
			return usageError(cmd, errors.New("--repeat must be 1 or more"))
		case !options.Live && (options.Keep || options.Cluster != ""):
			return usageError(cmd, errors.New("--name and --keep need --live"))
		}
		scenario, err := f.load(args[0])
		if err != nil {
			return err
		}
		options.Replay = replay
		options.Log = func(node string, at time.Duration, line string) {
			cmd.PrintErrf("%v %s: %s\n", at, node, text.Printable(line))
		}
		play := f.play
		for _, add := range extras {
			if play, err = add(args[0], play); err != nil {
				return err
			}
		}
		if options.Live || len(f.written) > 0 {
			interruptible(cmd) // so that the run's rules are cleared away, and no file is left half written
		}
		result, failed := play(cmd.Context(), scenario, *options)
		if cmd.Context().Err() != nil {
			return exitError{status: statusInterrupted}
		} else if failed != nil && len(result.Cases) == 0 {
			return failed
		} else if failed != nil {
			f.output = "" // the verdicts stand, but a file was not written, so suggest no replay of it
		}
		if f.asJSON {
			err = printJSON(f.results(cmd), result)
		} else {
			err = show(f.results(cmd), args[0], f, scenario, result)
		}
		err = errors.Join(failed, err)
		if err == nil && !result.OK {
			return exitError{status: statusFailed}
		}
		return err
	}
	return cmd
}
