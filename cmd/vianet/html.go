package main

import (
	"bytes"
	"context"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/outfile"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	htmlreport "github.com/vianet/vianet/ui/report"
)

func bindHTML(cmd *cobra.Command, f *scenarioFlags) extra {
	path := cmd.Flags().String("html", "", "write a report to `FILE`: one page with the verdicts, topology, throughput and frames")
	return func(source string, next player) (player, error) {
		if *path == "" {
			return next, nil
		}
		return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
			options.Trace = max(options.Trace, trace.Excerpt)
			result, err := next(ctx, s, options)
			if err != nil || ctx.Err() != nil {
				return result, err
			}
			var page bytes.Buffer
			if err := htmlreport.Write(&page, s, result, options.Replay); err != nil {
				return result, err
			}
			return result, outfile.Write(*path, page.Bytes())
		}, f.claim(*path, source)
	}
}
