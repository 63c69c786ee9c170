package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/vianet/vianet/cluster"
)

// maxEchoLines is the most pairs that get a line each.
const maxEchoLines = 20

// PingResult is the JSON form of "ping".
type PingResult struct {
	OK       bool           `json:"ok"`
	Answered int            `json:"answered"`
	Pairs    []cluster.Echo `json:"pairs"`
}

// SummarizePing returns what "ping" prints.
func SummarizePing(echoes []cluster.Echo) (PingResult, []string) {
	var times []time.Duration
	for _, echo := range echoes {
		if echo.Answered {
			times = append(times, echo.RoundTrip)
		}
	}
	return PingResult{len(times) == len(echoes), len(times), echoes}, append(echoLines(echoes), pingSummary(times, len(echoes)))
}

// echoLines lists every pair if there are few, and otherwise only the first that did not answer.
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

// Diagnosis is the JSON form of "doctor".
type Diagnosis struct {
	// OK is whether a live cluster ran.
	OK     bool            `json:"ok"`
	Checks []cluster.Check `json:"checks"`
}

// Diagnose checks the machine for a cluster of so many nodes, and returns what "doctor" prints.
func Diagnose(nodes int) (Diagnosis, []string) {
	checks := cluster.Doctor(nodes)
	var lines []string
	for _, check := range checks {
		if check.OK {
			lines = append(lines, "ok\t"+check.Name+"\t"+check.Detail)
		} else {
			lines = append(lines, "NO\t"+check.Name+"\t"+check.Detail, "\t\thint: "+check.Cure)
		}
	}
	return Diagnosis{checks[len(checks)-1].OK, checks}, lines
}
