package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show a cluster's nodes, links, rules and counters",
		Example: "  vianet status\n  vianet status --name big --json",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return onCluster(cmd, func(c *cluster.Cluster, _ []string) error {
		status, err := c.Status()
		if err != nil {
			return err
		}
		gap := []string{""}
		return printResult(cmd.OutOrStdout(), *asJSON, status, slices.Concat(
			[]string{fmt.Sprintf("cluster %s, process %d, seed %d", status.Name, status.PID, status.Seed)},
			gap, nodeLines(status.Nodes), gap, linkLines(status.Links), gap, ruleLines(status.Rules), gap, frameLines(status),
		)...)
	})
}

func nodeLines(nodes []cluster.NodeStatus) []string {
	lines := []string{"NODE\tIP\tMAC\tNIC\tSENT\tRECEIVED\tDROPPED\tOVERFLOWED\tUNPLANNED"}
	for _, n := range nodes {
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%d\t%d\t%d\t%d",
			n.Name, n.IP, n.MAC, nicLabel(n), n.Frames.Sent, n.Frames.Received, n.Frames.Dropped, n.Frames.Overflowed, n.Frames.Unplanned))
	}
	for _, n := range nodes {
		if n.HaltError != "" {
			lines = append(lines, fmt.Sprintf("A crash or pause of %s went wrong: %s", n.Name, text.Printable(n.HaltError)))
		}
	}
	return lines
}

func nicLabel(n cluster.NodeStatus) string {
	switch {
	case n.Remote:
		return "remote"
	case n.Device != "":
		return fmt.Sprintf("%s:%s", n.NIC, n.Device)
	}
	return string(n.NIC)
}

func linkLines(links []cluster.LinkStatus) []string {
	lines := []string{"LINK\tRATE\tDELAY\tMTU\tLIMIT\tFRAMES\tOVERFLOWED"}
	for _, l := range links {
		lines = append(lines, fmt.Sprintf("%s - %s\t%s\t%s\t%d\t%s\t%d\t%d",
			l.Endpoints[0], l.Endpoints[1], orDash(l.Rate), orDash(l.Delay), l.MTU, orDash(l.Limit),
			l.From[0].Frames+l.From[1].Frames, l.From[0].Overflowed+l.From[1].Overflowed))
	}
	return lines
}

func orDash[T ~int | ~int64](setting T) string {
	if setting == 0 {
		return "-"
	}
	return fmt.Sprint(setting)
}

func ruleLines(rules []faults.Status) []string {
	if len(rules) == 0 {
		return []string{"no rules"}
	}
	lines := []string{"RULE\tMATCHED\tAPPLIED\tDOES"}
	for _, r := range rules {
		line := fmt.Sprintf("%s\t%d\t%d\t%s", r.Name, r.Matched, r.Applied, does(r.Rule))
		if r.State != faults.Active {
			line += "  # " + string(r.State) // as a comment, so that the rule can still be pasted
		}
		lines = append(lines, line)
	}
	return lines
}

// does is a rule without its name, as "fault add" takes it.
func does(rule faults.Rule) string {
	rule.Name = ""
	return rule.String()
}

func frameLines(status cluster.Status) []string {
	f := status.Frames
	lines := []string{
		fmt.Sprintf("frames: sent %d, delivered %d, retransmitted %d", f.Sent, f.Delivered, f.Retransmitted),
		fmt.Sprintf("faults: duplicated %d, corrupted %d, reordered %d", f.Duplicated, f.Corrupted, f.Reordered),
		fmt.Sprintf("losses: dropped %d, overflowed %d, unroutable %d, oversized %d, unplanned %d",
			f.Dropped, f.Overflowed, f.Unroutable, f.Oversized, f.Unplanned),
	}
	if f.Unplanned > 0 {
		lines = append(lines, "Unplanned frames met no rule: they were lost at a full ring, or at an interface that refused them.")
	}
	return lines
}
