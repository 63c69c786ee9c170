package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/capture"
	"github.com/vianet/vianet/internal/text"
)

// leastSnap keeps the Ethernet header, without which a frame says nothing.
const leastSnap = 14

func captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture",
		Short: "Show a cluster's frames, or write them for Wireshark",
		Long: `Show every frame between a cluster's nodes, lost ones too, until Ctrl-C.
A capture that cannot keep up skips frames and says how many; the cluster never waits.
To capture a scenario, simulated or live, use 'vianet run --pcap FILE'.`,
		Example: "  vianet capture --node n1 --faulted\n" +
			"  vianet capture -w frames.pcapng -c 1000\n" +
			"  vianet capture --dissector > via.lua\n" +
			"  vianet capture -w - | wireshark -k -i - -X lua_script:via.lua",
		Args: cobra.NoArgs,
	}
	var options capture.Options
	flags := cmd.Flags()
	path := flags.StringP("write", "w", "", "write pcapng to `FILE`, or to standard output if it is -")
	asJSON := flags.Bool("json", false, "print each frame as a line of JSON")
	dissector := flags.Bool("dissector", false, "print a Lua dissector for Wireshark, and capture nothing")
	flags.Uint64VarP(&options.Count, "count", "c", 0, "stop after `N` frames")
	flags.IntVarP(&options.Snap, "snap", "s", 0, "keep only so many `BYTES` of each frame; 128 holds the headers")
	flags.StringSliceVar(&options.Nodes, "node", nil, "keep only the frames from or to these `NODES`")
	flags.BoolVar(&options.Faulted, "faulted", false, "keep only the frames that were lost, or that a rule acted on")
	flags.BoolVar(&options.Greedy, "greedy", false, "take processor time from the cluster rather than skip frames")
	cmd.MarkFlagsMutuallyExclusive("write", "json", "dissector")

	onCluster(cmd, func(c *cluster.Cluster, _ []string) error {
		interruptible(cmd)
		run := func(out capture.Output) error { return captureCluster(cmd, c, out, options) }
		switch {
		case *path != "":
			return writePcapng(*path, run)
		case *asJSON:
			return run(capture.JSON(cmd.OutOrStdout()))
		}
		return run(capture.Lines(cmd.OutOrStdout()))
	})
	onFound := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *dissector:
			_, err := io.WriteString(cmd.OutOrStdout(), capture.Dissector)
			return err
		case flags.Changed("count") && options.Count == 0:
			return usageError(cmd, errors.New("--count must be 1 or more"))
		case options.Snap != 0 && options.Snap < leastSnap:
			return usageError(cmd, fmt.Errorf("--snap must be %d or more, or 0 for whole frames", leastSnap))
		}
		return onFound(cmd, args)
	}
	return cmd
}

func captureCluster(cmd *cobra.Command, c *cluster.Cluster, out capture.Output, options capture.Options) error {
	before, err := c.Status()
	if err != nil {
		return err
	}
	if err := checkNodes(before, options.Nodes); err != nil {
		return err
	}
	surviveClosedPipes()
	options.Run, options.Skipping = "cluster "+c.Name(), warnOfSkips(cmd)
	running, err := capture.Start(c, out, options)
	if err != nil {
		return err
	}
	cmd.PrintErrf("capturing cluster %s; Ctrl-C stops\n", c.Name())
	select {
	case <-running.Ended():
	case <-cmd.Context().Done():
	}
	totals, err := running.Stop()
	if err != nil {
		return unlessPipeClosed(err)
	}
	if after, err := c.Status(); errors.Is(err, cluster.ErrNotUp) {
		cmd.PrintErrf("cluster %s went down\n", c.Name())
	} else if err == nil && allUnplanned(after) > allUnplanned(before) {
		cmd.PrintErrf("unplanned loss: %d, some of which the capture may lack or show as delivered\n", allUnplanned(after)-allUnplanned(before))
	}
	printTotals(cmd, totals, "--snap 128 makes each frame cheaper, and --greedy lets the capture slow the cluster")
	return nil
}

// allUnplanned counts since the cluster came up, as each run starts its counters again.
func allUnplanned(status cluster.Status) uint64 {
	return status.EarlierUnplanned + status.Frames.Unplanned
}

func checkNodes(status cluster.Status, wanted []string) error {
	var names []string
	for _, n := range status.Nodes {
		names = append(names, n.Name)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Errorf("cluster %q has no node %s\n  hint: %s", status.Name, text.Quote(name), text.Suggest(name, names))
		}
	}
	return nil
}

// warnOfSkips says at most once a second how many frames have been skipped.
func warnOfSkips(cmd *cobra.Command) func(uint64) {
	var total uint64
	var warned time.Time
	return func(frames uint64) {
		if total += frames; time.Since(warned) >= time.Second {
			warned = time.Now()
			cmd.PrintErrf("falling behind: %d skipped so far\n", total)
		}
	}
}
