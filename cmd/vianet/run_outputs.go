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
	"github.com/vianet/vianet/internal/view/artifacts"
	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	htmlreport "github.com/vianet/vianet/ui/report"
	"github.com/vianet/vianet/ui/top"
)

// outputFlags are the flags of run and replay that watch a run or write a file about it.
type outputFlags struct {
	html, pcap, artifacts, junit string
	greedy, watch, logs          bool
}

func (o *outputFlags) bind(flags *pflag.FlagSet) {
	flags.BoolVar(&o.watch, "watch", false, "show the traffic as top does; a simulation can be paused, stepped and slowed")
	flags.StringVar(&o.pcap, "pcap", "", "write every frame to `FILE` for Wireshark, or to standard output if it is -")
	flags.BoolVar(&o.greedy, "greedy", false, "with --pcap to a pipe, slow a live run rather than skip frames")
	flags.BoolVar(&o.logs, "logs", false, "print the timeline as it happens: each logged line, start, exit, fault and broken connection")
	flags.StringVar(&o.artifacts, "artifacts", "", "keep each case's timeline, output, nodes' folders, recording and report in `DIR`")
	flags.StringVar(&o.junit, "junit", "", "write the verdicts to `FILE` as JUnit XML")
	flags.StringVar(&o.html, "html", "", "write a report to `FILE`: one page with the verdicts, topology, throughput and frames")
}

// wrap adds to run what the flags ask for, and refuses files that could not be written.
func (o *outputFlags) wrap(cmd *cobra.Command, f *scenarioFlags, run top.RunFunc) (_ top.RunFunc, err error) {
	if o.watch { // innermost, so that what the others print does not vanish with the screen
		run = withScreen(run, cmd.ErrOrStderr(), f.output != "")
	}
	onScreen := o.watch && terminal() != nil
	if o.logs || o.watch && !onScreen {
		if f.options.Live {
			surviveClosedPipes()
		}
		run = withLogs(run, cmd.ErrOrStderr(), onScreen)
	}
	if o.artifacts != "" { // inside the files that name the place of a failure's files
		inner, target := run, artifacts.Target{Dir: o.artifacts, Input: f.source, Log: cmd.ErrOrStderr()}
		run = func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
			return target.Run(ctx, s, options, inner)
		}
	}
	if o.pcap != "" {
		surviveClosedPipes()
		target := capture.Target{Path: pcapPath(o.pcap), Greedy: o.greedy, Log: cmd.ErrOrStderr()}
		run, err = withCapture(run, target), f.reserve(target.Path)
	}
	if o.html != "" && err == nil {
		run, err = withReport(run, o.html), f.reserve(o.html)
	}
	if o.junit != "" && err == nil {
		run, err = withJUnit(run, o.junit), f.reserve(o.junit)
	}
	return run, err
}

// terminal returns the one that can show a screen, or nil.
func terminal() *os.File {
	for _, file := range []*os.File{os.Stdout, os.Stderr} {
		if top.Interactive(file) {
			return file
		}
	}
	return nil
}

func withScreen(run top.RunFunc, stderr io.Writer, recording bool) top.RunFunc {
	return func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
		if terminal() == nil {
			options.Watchers = append(slices.Clip(options.Watchers), top.Printer{Out: stderr, Every: time.Second}.Watch)
			return run(ctx, s, options)
		}
		screen := top.Screen{Terminal: terminal(), Stderr: stderr}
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
