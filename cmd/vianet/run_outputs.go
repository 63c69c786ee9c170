package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vianet/vianet/internal/base/outfile"
	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	htmlreport "github.com/vianet/vianet/ui/report"
	"github.com/vianet/vianet/ui/top"
)

// outputFlags are the flags of run and replay that watch a run or write a file about it.
type outputFlags struct {
	html, pcap    string
	greedy, watch bool
}

func (o *outputFlags) bind(flags *pflag.FlagSet) {
	flags.BoolVar(&o.watch, "watch", false, "show the traffic as top does; a simulation can be paused, stepped and slowed")
	flags.StringVar(&o.pcap, "pcap", "", "write every frame to `FILE` for Wireshark, or to standard output if it is -")
	flags.BoolVar(&o.greedy, "greedy", false, "with --pcap to a pipe, slow a live run rather than skip frames")
	flags.StringVar(&o.html, "html", "", "write a report to `FILE`: one page with the verdicts, topology, throughput and frames")
}

// wrap adds to run what the flags ask for, and refuses files that could not be written.
func (o *outputFlags) wrap(cmd *cobra.Command, f *scenarioFlags, run top.RunFunc) (_ top.RunFunc, err error) {
	if o.watch { // innermost, so that what the others print does not vanish with the screen
		run = withScreen(run, cmd.ErrOrStderr(), f.output != "")
	}
	if o.pcap != "" {
		surviveClosedPipes()
		target := capture.Target{Path: pcapPath(o.pcap), Greedy: o.greedy, Log: cmd.ErrOrStderr()}
		run, err = withCapture(run, target), f.reserve(target.Path)
	}
	if o.html != "" && err == nil {
		run, err = withReport(run, o.html), f.reserve(o.html)
	}
	return run, err
}

func withScreen(run top.RunFunc, stderr io.Writer, recording bool) top.RunFunc {
	return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
		terminals := []*os.File{os.Stdout, os.Stderr}
		i := slices.IndexFunc(terminals, top.Interactive)
		if i < 0 {
			options.Watchers = append(slices.Clip(options.Watchers), top.Printer{Out: stderr, Every: time.Second}.Watch)
			return run(ctx, s, options)
		}
		screen := top.Screen{Terminal: terminals[i], Stderr: stderr}
		if recording {
			screen.ReadOnly = "the recording would not repeat the run"
		}
		result, err := screen.Run(ctx, s, options, run)
		if errors.Is(err, top.ErrQuit) {
			err = exitError{status: statusInterrupted, cause: err}
		}
		return result, err
	}
}

func withCapture(run top.RunFunc, target capture.Target) top.RunFunc {
	return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (result scenarios.Result, err error) {
		err = target.Runs(options, func(options scenarios.Options) (err error) {
			result, err = run(ctx, s, options)
			return err
		})
		return result, err
	}
}

func pcapPath(path string) string {
	if path == "-" {
		return os.Stdout.Name()
	}
	return path
}

func withReport(run top.RunFunc, path string) top.RunFunc {
	return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
		options.Trace = max(options.Trace, trace.Excerpt)
		result, err := run(ctx, s, options)
		if err != nil || ctx.Err() != nil {
			return result, err
		}
		var page bytes.Buffer
		if err := htmlreport.Write(&page, s, result, options.Replay); err != nil {
			return result, err
		}
		return result, outfile.Write(path, page.Bytes())
	}
}
