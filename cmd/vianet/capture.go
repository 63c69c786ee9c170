package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/view/capture"
)

// minSnap keeps the Ethernet header, without which a frame says nothing.
const minSnap = 14

func captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture",
		Short: "Show a cluster's frames, or write them for Wireshark",
		Long: `Show every frame between a cluster's nodes, lost ones too, until Ctrl-C.
A file gets every frame, even if that slows the senders. A pipe or a terminal that
cannot keep up skips frames and says how many, unless --greedy is given.
To capture a scenario, simulated or live, use 'vianet run --pcap FILE'.`,
		Example: "  vianet capture --node n1 --faulted\n" +
			"  vianet capture -w frames.pcapng -c 1000\n" +
			"  vianet capture --dissector > via.lua\n" +
			"  vianet capture -w - | wireshark -k -i - -X lua_script:via.lua",
		Args: cobra.NoArgs,
	}
	var options capture.Options
	var target capture.Target
	flags := cmd.Flags()
	path := flags.StringP("write", "w", "", "write pcapng to `FILE`, or to standard output if it is -")
	asJSON := flags.Bool("json", false, "print each frame as a line of JSON")
	dissector := flags.Bool("dissector", false, "print a Lua dissector for Wireshark, and capture nothing")
	flags.Uint64VarP(&options.Count, "count", "c", 0, "stop after `N` frames")
	flags.IntVarP(&options.Snap, "snap", "s", 0, "keep only so many `BYTES` of each frame; 128 holds the headers")
	flags.StringSliceVar(&options.Nodes, "node", nil, "keep only the frames from or to these `NODES`")
	flags.BoolVar(&options.Faulted, "faulted", false, "keep only the frames that were lost, or that a rule acted on")
	flags.BoolVar(&target.Greedy, "greedy", false, "slow the cluster rather than skip frames on a pipe or a terminal")
	cmd.MarkFlagsMutuallyExclusive("write", "json", "dissector")

	onCluster(cmd, func(c *cluster.Cluster, _ []string) error {
		interruptible(cmd)
		surviveClosedPipes()
		target.Path, target.Log = pcapPath(cmp.Or(*path, "-")), cmd.ErrOrStderr()
		if *asJSON {
			target.Text = capture.JSON
		} else if *path == "" {
			target.Text = capture.Lines
		}
		return target.Cluster(cmd.Context(), c, options)
	})
	onFound := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *dissector:
			_, err := io.WriteString(cmd.OutOrStdout(), capture.Dissector)
			return err
		case flags.Changed("count") && options.Count == 0:
			return usageError(cmd, errors.New("--count must be 1 or more"))
		case options.Snap != 0 && options.Snap < minSnap:
			return usageError(cmd, fmt.Errorf("--snap must be %d or more, or 0 for whole frames", minSnap))
		}
		return onFound(cmd, args)
	}
	return cmd
}
