package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/vianet/vianet/internal/base/outfile"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui"
	"github.com/vianet/vianet/ui/top"
)

// withLogs prints each run's timeline and then its verdict: as it happens, or else once a screen has closed.
func withLogs(run top.RunFunc, w io.Writer, onScreen bool) top.RunFunc {
	verdict := func(r scenarios.CaseResult) {
		_, _ = fmt.Fprintf(w, "--- case %s, seed %d: %s\n", text.Printable(r.Name), r.Seed, ui.Verdict(r))
	}
	return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
		options.Log = nil // the timeline has those lines
		if !onScreen {
			options.Event, options.Judged = func(e trace.Event) { _, _ = fmt.Fprintln(w, e) }, verdict
			return run(ctx, s, options)
		}
		result, err := run(ctx, s, options)
		for _, r := range result.Cases {
			_, _ = fmt.Fprint(w, r.Timeline)
			verdict(r)
		}
		return result, err
	}
}

func withJUnit(run top.RunFunc, path string) top.RunFunc {
	return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
		result, err := run(ctx, s, options)
		if len(result.Cases) == 0 || ctx.Err() != nil {
			return result, err
		}
		var document bytes.Buffer
		if failed := ui.WriteJUnit(&document, s, result, options.Replay); failed != nil {
			return result, errors.Join(err, failed)
		}
		return result, errors.Join(err, outfile.Write(path, document.Bytes()))
	}
}
