package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/kballard/go-shellquote"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
)

// Next is a command worth trying, without its "vianet".
type Next struct {
	Words   []string
	Purpose string
}

// WriteNext writes the line that suggests the command.
func WriteNext(w io.Writer, next Next) error {
	command := ""
	if len(next.Words) > 0 {
		command = "vianet " + text.Printable(shellquote.Join(next.Words...)) + "   # "
	}
	_, err := fmt.Fprintf(w, "\nNext: %s%s\n", command, next.Purpose)
	return err
}

// AfterRun suggests what to do after a run of source, which is a file or a built-in scenario. Cluster is
// the value of --name, and recorded is that of --record.
func AfterRun(source, cluster string, overrides scenarios.Overrides, s *scenarios.Scenario, result scenarios.Result, recorded string) Next {
	live := result.Backend == scenarios.Live
	if recorded != "" {
		return Next{withLive([]string{"replay", recorded}, s.Cases[0].Check(scenarios.Options{}) != nil), "the same faults again"}
	}
	forCase := func(verb string, i int, more ...string) []string {
		words := []string{verb, source}
		if overrides.NIC != "" {
			words = append(words, "--nic", overrides.NIC)
		}
		for _, set := range overrides.Set {
			words = append(words, "--set", set)
		}
		if c := result.Cases[i]; len(result.Cases) > 1 || overrides.Case != "" {
			words = append(words, "--case", c.Name)
		}
		if seed := result.Cases[i].Seed; overrides.Seed != nil || seed != s.Cases[i].Seed {
			words = append(words, "--seed", strconv.FormatUint(seed, 10))
		}
		return withLive(append(words, more...), live)
	}
	if i := slices.IndexFunc(result.Cases, func(c scenarios.CaseResult) bool { return !c.OK }); i >= 0 {
		if cluster != "" {
			return Next{forCase("replay", i, "--name", cluster), "that case, explained"}
		}
		return Next{forCase("replay", i), "that case, explained"}
	}
	if i := slices.IndexFunc(result.Cases, failedUnderFaults); i >= 0 {
		return Next{forCase("shrink", i, "-o", "bug.yaml"), "the frames that matter"}
	}
	if i := slices.IndexFunc(result.Cases, func(c scenarios.CaseResult) bool { return c.Failure != nil }); i >= 0 {
		return Next{forCase("replay", i), "that case, explained"}
	}
	return Next{forCase("hunt", 0), "look for faults that break it"}
}

// failedUnderFaults reports whether a case has anything to shrink.
func failedUnderFaults(c scenarios.CaseResult) bool {
	return c.Failure != nil && (c.Frames.Overflowed > 0 || slices.ContainsFunc(c.Rules, func(r faults.Status) bool { return r.Applied > 0 }))
}

// AfterSearch suggests what to do after a search has found a failure. Saved is the file that holds it, if
// any. Reliable is whether that case failed each time that it was run.
func AfterSearch(saved string, live, reliable bool) Next {
	if saved == "" {
		return Next{Purpose: "add -o bug.yaml to keep it"}
	}
	if !reliable {
		return Next{withLive([]string{"replay", saved, "--repeat", "10"}, live), "how often it fails"}
	}
	return Next{withLive([]string{"replay", saved}, live), "the same failure again"}
}

func withLive(words []string, live bool) []string {
	if live {
		return append(words, "--live")
	}
	return words
}
