// Package report writes the result of a scenario as one HTML page, which needs
// no other file and no network.
package report

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/release"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui"
	"github.com/vianet/vianet/ui/internal/number"
	"github.com/vianet/vianet/ui/internal/sequence"
)

// Bounds that keep a page small.
const (
	maxDetailed     = 20 // cases
	maxRules        = 20
	maxFailureLines = 200
	longestLine     = 2000 // characters
)

//go:embed *.html style.css
var files embed.FS

// script is the only one that the page's security policy lets run.
//
//go:embed filter.js
var script string

// Write writes the page for a result of s. A case has its chart and ladder
// diagrams only if it was traced. Replayed says that the cases were checked
// against what was found.
func Write(w io.Writer, s *scenarios.Scenario, result scenarios.Result, replayed bool) error {
	p := page{Name: s.Name, Description: s.Description, Setting: ui.Setting(result), Version: release.Version()}
	for i, run := range result.Cases {
		p.Cases = append(p.Cases, &section{
			Number: i + 1, Case: s.Cases[i], Run: run, Description: ui.Describe(s.Cases[i], run, replayed),
		})
		if !run.OK {
			p.Unexpected++
		}
	}
	byInterest := slices.SortedStableFunc(slices.Values(p.Cases), func(a, b *section) int { return b.interest() - a.interest() })
	detailed := byInterest[:min(len(byInterest), maxDetailed)]
	for _, c := range detailed {
		if err := c.detail(logBytes / len(detailed)); err != nil {
			return err
		}
	}
	t, err := template.New("page.html").Funcs(template.FuncMap{
		"text": prose, "count": number.Grouped, "px": px, "time": clock, "rule": ruleText, "percent": percent,
	}).ParseFS(files, "*")
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

type page struct {
	Name, Description, Setting string
	Cases                      []*section
	Unexpected                 int
	// Version is that of the vianet that writes the page.
	Version string
}

// Script returns the page's script.
func (page) Script() template.JS { return template.JS(script) }

// ScriptHash names the script in the security policy.
func (page) ScriptHash() string {
	sum := sha256.Sum256([]byte(script))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Brief reports whether some cases have only their row in the table.
func (p page) Brief() bool { return len(p.Cases) > maxDetailed }

// A section is one case. Its Network is nil if it only has a row in the table.
type section struct {
	Number int
	Case   scenarios.Case
	Run    scenarios.CaseResult
	ui.Description

	Timeline  *timeline
	Network   *diagram
	Chart     *chart
	Ladders   []sequence.Ladder
	Rules     []faults.Status
	MoreRules int
}

func (c *section) interest() int {
	switch {
	case !c.Run.OK:
		return 2
	case c.Run.Failure != nil:
		return 1
	}
	return 0
}

// Tone is the CSS class that colours the verdict.
func (c *section) Tone() string { return [...]string{"good", "expected", "bad"}[c.interest()] }

// detail fills in the section. Its log takes about room bytes at most.
func (c *section) detail(room int) (err error) {
	if more := len(c.Failure) - maxFailureLines; more > 0 {
		c.Failure = append(c.Failure[:maxFailureLines], fmt.Sprintf("and %d more lines, which the JSON result has", more))
	}
	// Rules that fired come first.
	rules := slices.SortedStableFunc(slices.Values(c.Run.Rules), func(a, b faults.Status) int { return cmp.Compare(min(b.Applied, 1), min(a.Applied, 1)) })
	c.Rules = rules[:min(len(rules), maxRules)]
	c.MoreRules = len(rules) - len(c.Rules)
	traced := cmp.Or(c.Run.Trace, &trace.Trace{})
	fired := asFired(c.Run)
	c.Chart = newChart(traced.Histogram.Clone(), fired)
	if c.Run.Failure != nil {
		c.Ladders = sequence.Ladders(traced.Frames)
	}
	c.Network, err = newDiagram(c.Case.Topology, fired)
	if err != nil {
		return err
	}
	c.Timeline = newTimeline(c.Network.tiers.Hosts, c.Run, room)
	return nil
}

// asFired gives a run's triggered rules the nodes and times that they had, and leaves out those that never started.
func asFired(run scenarios.CaseResult) scenarios.CaseResult {
	given := run.Rules
	run.Rules = nil
	for _, s := range given {
		if rule, started := s.AsFired(); started {
			s.Rule = rule
			run.Rules = append(run.Rules, s)
		}
	}
	return run
}

// prose makes a user's text one line, of bounded length, with its control characters spelt out.
func prose(s string) string {
	return text.Printable(text.Shorten(strings.NewReplacer("\r\n", " ", "\n", " ").Replace(s), longestLine))
}

// ruleText leaves out the name, which has a column of its own.
func ruleText(r faults.Rule) string {
	r.Name = ""
	return prose(r.String())
}

// px writes a coordinate, no more exactly than can be seen.
func px(x float64) string { return strconv.FormatFloat(math.Round(x*10)/10, 'f', -1, 64) }

// percent writes a place on a timeline.
func percent(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) }
