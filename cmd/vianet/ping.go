package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/cluster"
)

// maxEchoLines is the most pairs that get a line each.
const maxEchoLines = 20

type pingResult struct {
	OK       bool           `json:"ok"`
	Answered int            `json:"answered"`
	Pairs    []cluster.Echo `json:"pairs"`
}

func pingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ping [FROM [TO]]",
		Short: "Send VI pings between two nodes, or between all pairs",
		Long: `Send VI pings through the nodes' NICs and the fabric, so faults apply to them.
Each pair gets three attempts. The exit status is 1 if a pair does not answer.`,
		Example: "  vianet ping\n  vianet ping n1 n2",
		Args:    cobra.MaximumNArgs(2),
	}
	timeout := cmd.Flags().Duration("timeout", 2*time.Second, "how long to wait for each pair")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return onCluster(cmd, func(c *cluster.Cluster, args []string) error {
		if *timeout <= 0 {
			return usageError(cmd, errors.New("--timeout must be above 0"))
		}
		args = append(args, "", "")
		echoes, err := c.Ping(args[0], args[1], *timeout)
		if err != nil {
			return err
		}
		var times []time.Duration
		for _, echo := range echoes {
			if echo.Answered {
				times = append(times, echo.RoundTrip)
			}
		}
		result := pingResult{len(times) == len(echoes), len(times), echoes}
		err = printResult(cmd.OutOrStdout(), *asJSON, result, append(echoLines(echoes), pingSummary(times, len(echoes)))...)
		if err == nil && !result.OK {
			err = exitError{status: statusFailed}
		}
		return err
	})
}

// echoLines shows every pair of a few, and the first failures of many.
func echoLines(echoes []cluster.Echo) (lines []string) {
	for _, echo := range echoes {
		switch {
		case echo.Answered && len(echoes) > maxEchoLines:
		case len(lines) == maxEchoLines:
			return append(lines, "and more, which --json lists")
		case echo.Answered:
			lines = append(lines, fmt.Sprintf("%s -> %s\t%s", echo.From, echo.To, microseconds(echo.RoundTrip)))
		default:
			lines = append(lines, fmt.Sprintf("%s -> %s\tno answer", echo.From, echo.To))
		}
	}
	return lines
}

func pingSummary(times []time.Duration, pairs int) string {
	summary := fmt.Sprintf("%d of %d pairs answered", len(times), pairs)
	if len(times) < 2 {
		return summary
	}
	slices.Sort(times)
	return fmt.Sprintf("%s; round trip: least %s, median %s, most %s", summary,
		microseconds(times[0]), microseconds(times[len(times)/2]), microseconds(times[len(times)-1]))
}

func microseconds(d time.Duration) time.Duration { return d.Round(time.Microsecond) }
