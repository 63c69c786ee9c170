// Soak keeps a live cluster under checked traffic while rules change, nodes
// crash and viewers come and go. It fails if a reliable message is lost or
// repeated, if traffic stalls, or if memory or descriptors grow.
//
//	go run ./internal/check/soak --for 10m
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/vianet/vianet/cluster"
)

func main() {
	initChild()
	o := options{out: os.Stdout}
	flag.DurationVar(&o.length, "for", 10*time.Minute, "how long to run, of which the first fifth is to warm up")
	flag.IntVar(&o.nodes, "nodes", 16, "how many nodes; the last quarter crash")
	flag.DurationVar(&o.pace, "pace", 200*time.Millisecond, "the mean pause between the rounds of a stream; other pauses are multiples of it")
	flag.Parse()
	if flag.NArg() > 0 || o.nodes < 4 || o.length <= 0 || o.pace <= 0 {
		fmt.Fprintln(os.Stderr, "soak: it takes only flags, with 4 nodes or more and times above 0\n  hint: see --help")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := soak(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak: FAILED:", err)
		os.Exit(1)
	}
	fmt.Println("passed")
}

// initChild does not return if this process was started as the supervisor or in a node.
func initChild() {
	if path := os.Getenv(envUsageFile); path != "" && os.Getpid() == 1 {
		writeUsageOnSignal(path)
	}
	cluster.Init()
	if pace, err := time.ParseDuration(os.Getenv(envWorkerPace)); err == nil {
		runWorker(pace)
	}
}
