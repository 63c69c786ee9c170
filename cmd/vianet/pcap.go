package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/scenarios"
)

func bindPcap(cmd *cobra.Command, f *scenarioFlags) extra {
	path := cmd.Flags().String("pcap", "", "write every frame to `FILE` for Wireshark, or to standard output if it is -")
	greedy := cmd.Flags().Bool("greedy", false, "with --pcap to a pipe, slow a live run rather than skip frames")
	return func(source string, next player) (player, error) {
		if *path == "" {
			return next, nil
		}
		surviveClosedPipes()
		target := capture.Target{Path: pcapPath(*path), Greedy: *greedy, Log: cmd.ErrOrStderr()}
		return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (result scenarios.Result, err error) {
			err = target.Runs(options, func(options scenarios.Options) (err error) {
				result, err = next(ctx, s, options)
				return err
			})
			return result, err
		}, f.claim(target.Path, source)
	}
}

func pcapPath(path string) string {
	if path == "-" {
		return os.Stdout.Name()
	}
	return path
}
