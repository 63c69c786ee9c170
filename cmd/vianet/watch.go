package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui/top"
)

func bindWatch(cmd *cobra.Command, f *scenarioFlags) extra {
	wanted := cmd.Flags().Bool("watch", false, "show the traffic as top does; a simulation can be paused, stepped and slowed")
	return func(_ string, next player) (player, error) {
		if !*wanted {
			return next, nil
		}
		terminals := []*os.File{os.Stdout, os.Stderr}
		i := slices.IndexFunc(terminals, top.Interactive)
		if i < 0 {
			return printingLines(top.Printer{Out: cmd.ErrOrStderr(), Every: time.Second}, next), nil
		}
		screen := top.Screen{Terminal: terminals[i], Stderr: cmd.ErrOrStderr()}
		if f.output != "" {
			screen.ReadOnly = "the recording would not repeat the run"
		}
		return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
			result, err := screen.Run(ctx, s, options, top.RunFunc(next))
			if errors.Is(err, top.ErrQuit) {
				err = exitError{status: statusInterrupted, cause: err}
			}
			return result, err
		}, nil
	}
}

func printingLines(lines top.Printer, next player) player {
	return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
		options.Watchers = append(slices.Clip(options.Watchers), lines.Watch)
		return next(ctx, s, options)
	}
}
