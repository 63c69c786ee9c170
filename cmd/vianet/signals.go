package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/outfile"
)

// interruptible makes Ctrl-C end the command's context, and a second one the process.
func interruptible(cmd *cobra.Command) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	ctx, cancel := context.WithCancel(cmd.Context())
	cmd.SetContext(ctx)
	go func() {
		<-signals
		cancel()
		<-signals
		outfile.Abandon()
		os.Exit(statusInterrupted)
	}()
}

// surviveClosedPipes makes a write to a closed standard output return an error rather than end the
// process. It catches SIGPIPE, since the commands of a run would inherit an ignored signal.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
