package cli

import (
	"fmt"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
)

// A ScenarioSummary is what "scenarios" and "validate" say about a scenario.
type ScenarioSummary struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Cases       []string `json:"cases"`
}

// Summarize returns a summary that is safe to print.
func Summarize(scenario *scenarios.Scenario) ScenarioSummary {
	return ScenarioSummary{scenario.Name, text.Printable(scenario.Description), CaseNames(scenario.Cases)}
}

// CaseNames returns the name of each case.
func CaseNames(cases []scenarios.Case) (names []string) {
	for _, c := range cases {
		names = append(names, c.Name)
	}
	return names
}

// Gallery summarizes the built-in scenarios, as JSON and as a table.
func Gallery() (summaries []ScenarioSummary, lines []string, err error) {
	lines = []string{"NAME\tCASES\tDESCRIPTION"}
	for _, name := range scenarios.Gallery() {
		scenario, err := scenarios.Load(name, scenarios.Overrides{})
		if err != nil {
			return nil, nil, err
		}
		summaries = append(summaries, Summarize(scenario))
		lines = append(lines, fmt.Sprintf("%s\t%d\t%s", name, len(scenario.Cases), scenario.Description))
	}
	return summaries, lines, nil
}
