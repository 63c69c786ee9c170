package ui

import (
	"slices"
	"strconv"

	"github.com/kballard/go-shellquote"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/scenarios"
)

// Next returns a line that suggests what to try after a run of source, which is
// a file or a built-in scenario.
func Next(source string, overrides scenarios.Overrides, result scenarios.Result) string {
	words := []string{"vianet", "run", source}
	if overrides.NIC != "" {
		words = append(words, "--nic", overrides.NIC)
	}
	for _, set := range overrides.Set {
		words = append(words, "--set", set)
	}
	purpose := "on real namespaces"
	switch missed := slices.IndexFunc(result.Cases, func(c scenarios.CaseResult) bool { return !c.OK }); {
	case missed >= 0:
		c := result.Cases[missed]
		words, purpose = append(words, "--case", c.Name, "--seed", strconv.FormatUint(c.Seed, 10), "--json"), "that run alone, simulated, with every counter"
	case result.Backend == scenarios.Live:
		words, purpose = []string{"vianet", "up", "--nodes", "4"}, "a cluster for your own programs"
	case overrides.Case != "":
		words = append(words, "--case", overrides.Case, "--live")
	default:
		words = append(words, "--live")
	}
	return "Next: " + text.Printable(shellquote.Join(words...)) + "   # " + purpose
}
