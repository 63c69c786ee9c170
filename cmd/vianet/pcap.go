package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/vianet/vianet/internal/capture"
	"github.com/vianet/vianet/internal/outfile"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/watch"
)

func bindPcap(cmd *cobra.Command, f *scenarioFlags) extra {
	path := cmd.Flags().String("pcap", "", "write every frame to `FILE` for Wireshark, or to standard output if it is -")
	return func(source string, next player) (player, error) {
		if *path == "" {
			return next, nil
		}
		surviveClosedPipes()
		return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (result scenarios.Result, err error) {
			runs := capturedRuns{numbers: map[string]int{}}
			options.Watchers = append(options.Watchers, runs.watch)
			failure := writePcapng(*path, func(out capture.Output) error {
				runs.out = out
				// The frames of a run that was interrupted, or met an error, are worth having.
				if result, err = next(ctx, s, options); len(runs.numbers) == 0 {
					return err
				}
				return runs.err
			})
			if failure != nil {
				return result, failure
			}
			if runs.totals.Skipped > 0 {
				printTotals(cmd, runs.totals, "a simulated run skips none, and 'vianet capture --greedy' fewer")
			}
			return result, err
		}, f.claim(pcapPath(*path), source)
	}
}

// capturedRuns writes one run after another to an output.
type capturedRuns struct {
	out capture.Output
	// numbers counts the runs of each case.
	numbers map[string]int
	totals  capture.Totals
	err     error
}

func (r *capturedRuns) watch(c scenarios.Case, network watch.Network) (done func() error, err error) {
	run := fmt.Sprintf("case %s, run %d, seed %d", c.Name, r.numbers[c.Name]+1, c.Seed)
	running, err := capture.Start(network, r.out, capture.Options{Run: run})
	if err != nil {
		return nil, err
	}
	r.numbers[c.Name]++
	return func() error {
		totals, err := running.Stop()
		r.totals.Frames += totals.Frames
		r.totals.Skipped += totals.Skipped
		r.err = unlessPipeClosed(err)
		return r.err
	}, nil
}

func pcapPath(path string) string {
	if path == "-" {
		return os.Stdout.Name()
	}
	return path
}

// writePcapng makes the file if write succeeds.
func writePcapng(path string, write func(capture.Output) error) error {
	if path = pcapPath(path); outfile.Stdout(path) && term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("pcapng is not for a terminal\n  hint: name a file, or pipe it into 'wireshark -k -i -' or 'tshark -r -'")
	}
	if err := outfile.Check(path, ""); err != nil {
		return err
	}
	file, err := outfile.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := write(capture.Pcapng(file)); err != nil {
		return err
	}
	return file.Commit()
}

func printTotals(cmd *cobra.Command, totals capture.Totals, hint string) {
	cmd.PrintErrf("%d captured, %d skipped\n", totals.Frames, totals.Skipped)
	if totals.Skipped > 0 {
		cmd.PrintErrln("  hint:", hint)
	}
}
