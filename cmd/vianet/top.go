package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/view/cli"
	"github.com/vianet/vianet/ui/top"
)

const shortestInterval = 10 * time.Millisecond

func topCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch a cluster's traffic, and add faults with a key",
		Long: `Show a cluster's nodes, links, connections, frames and faults as they change. Press ? for the keys.
Without a terminal, or with --count, --interval or --json, print a line at each interval.`,
		Example: "  vianet top\n  vianet top --count 10 --json",
		Args:    cobra.NoArgs,
	}
	var lines top.Printer
	flags := cmd.Flags()
	flags.IntVarP(&lines.Count, "count", "c", 0, "print `N` lines, and stop")
	flags.DurationVar(&lines.Every, "interval", time.Second, "print a line this often")
	flags.BoolVar(&lines.JSON, "json", false, "print each line as JSON")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case flags.Changed("count") && lines.Count < 1:
			return usageError(cmd, errors.New("--count must be 1 or more"))
		case lines.Every < shortestInterval:
			return usageError(cmd, fmt.Errorf("--interval must be %v or more", shortestInterval))
		}
		return nil
	}
	return onCluster(cmd, func(c *cluster.Cluster, _ []string) error {
		if !lines.JSON && lines.Count == 0 && !flags.Changed("interval") && top.Interactive(os.Stdout) {
			return showTop(cmd, c)
		}
		lines.Out = cmd.OutOrStdout()
		err := lines.Print(cmd.Context(), c)
		if errors.Is(err, top.ErrGone) && lines.Count == 0 {
			return exitError{cause: err} // with no count, this is the normal end
		} else if errors.Is(err, top.ErrGone) {
			return exitError{status: statusUnsupported, cause: err}
		}
		return err
	})
}

func showTop(cmd *cobra.Command, c *cluster.Cluster) error {
	status, err := c.Status()
	if err != nil {
		return err
	}
	name := ""
	if cmd.Flags().Changed("name") {
		name = " --name " + status.Name
	}
	added, err := top.Show(cmd.Context(), os.Stdout, c, cli.TrafficAdvice(status, name))
	if len(added) > 0 {
		cmd.PrintErrf("Still in force: %s\n  hint: to remove, run: vianet fault rm%s %s\n",
			text.Printable(strings.Join(added, ", ")), name, text.Printable(shellquote.Join(added...)))
	}
	return err
}
