package top

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui"
	"github.com/vianet/vianet/ui/internal/number"
)

// runView shows how far a scenario has come: the verdict of each case, and the timeline.
type runView struct {
	*theme
	scenario *scenarios.Scenario
	live     bool
	repeat   int
	logs     *nodeLog
	pace     pace

	cases []*caseRow
	list  table[*caseRow]
	// current is the case that runs, or ran last.
	current int
	running bool
	// release is non-nil while a verdict is on show. Closing it lets the next run start.
	release chan<- struct{}
	// verdictShown is set once that verdict has been on show for long enough.
	verdictShown bool
	over         bool
}

type caseRow struct {
	*scenarios.Case
	// shown is the run that the result will show, once runs is not zero.
	shown        scenarios.CaseResult
	runs, failed int
}

func newRunView(th *theme, s *scenarios.Scenario, options scenarios.Options) *runView {
	v := &runView{theme: th, scenario: s, live: options.Live, repeat: max(options.Repeat, 1), logs: &nodeLog{}, pace: pace{level: firstPace}}
	for i := range s.Cases {
		v.cases = append(v.cases, &caseRow{Case: &s.Cases[i]})
	}
	return v
}

func (c *caseRow) verdict() string {
	shown := c.shown
	if c.runs > 1 {
		shown.Repeats = &scenarios.Repeats{Runs: c.runs, Failed: c.failed}
	}
	return text.Printable(ui.Verdict(shown))
}

func (v *runView) verdictStyle(c *caseRow) lipgloss.Style {
	switch {
	case c.shown.OK:
		return v.good
	case c.shown.Outcome == scenarios.Inconclusive:
		return v.warn
	}
	return v.bad
}

func (v *runView) name() string           { return "Run" }
func (v *runView) press(key string) bool  { return v.list.press(key) }
func (v *runView) filtered() *filter      { return nil }
func (v *runView) target() (target, bool) { return target{}, false }
func (v *runView) hints() []key.Binding   { return []key.Binding{hint("↑↓", "select a case")} }

func (v *runView) refresh() {
	v.list.fill(v.cases)
	if !v.list.chosen {
		v.list.at = v.current
	}
}

func (v *runView) title() string {
	if len(v.cases) == 1 {
		return v.scenario.Name
	}
	return v.scenario.Name + ": " + v.cases[v.current].Name
}

func (v *runView) facts() (facts []string) {
	if len(v.cases) > 1 {
		facts = append(facts, fmt.Sprintf("case %d of %d", v.current+1, len(v.cases)))
	}
	if runs := v.cases[v.current].runs; v.repeat > 1 && v.running {
		facts = append(facts, fmt.Sprintf("run %d of %d", runs+1, v.repeat))
	}
	if !v.live {
		facts = append(facts, "simulated")
	}
	return facts
}

func (v *runView) state() string {
	switch {
	case v.over, v.release != nil && !v.pace.paused:
		return bold.Render("■ ended")
	case v.pace.paused:
		return v.warn.Bold(true).Render("‖ paused") + v.dim.Render(" at "+v.pace.String())
	case v.live:
		return v.good.Render("● live")
	}
	return v.good.Render("▶ " + v.pace.String())
}

// banner has the keys that control the speed while a case runs, and then its verdict.
func (v *runView) banner(width int) string {
	c := v.cases[v.current]
	if v.over || v.release != nil {
		words, next, colour := text.Printable(c.Name)+": "+c.verdict(), "n goes on", v.verdictStyle(c)
		if c.shown.Failure != nil {
			words += ": " + oneLine(c.shown.Failure.Error())
		}
		if v.over {
			next = "q prints the result"
		}
		if v.over && len(v.cases) > 1 {
			words, colour = v.tally()
		}
		return inverse.Inherit(colour).Render(spread(" "+words, " "+next+" ", width))
	}
	logged := ""
	if lines, _ := v.logs.latest(1); len(lines) > 0 {
		logged = v.dim.Render(" " + strings.TrimSpace(eventLine(lines[0])))
	}
	if v.live {
		return logged
	}
	pause := "pause"
	if v.pace.paused {
		pause = "go on"
	}
	return v.hintLine([]key.Binding{hint("space", pause), hint(".", "step"), hint("-", "slower"), hint("+", "faster"), hint("n", "finish case")}, width) + logged
}

func (v *runView) tally() (string, lipgloss.Style) {
	met, colour := 0, v.good
	for _, c := range v.cases {
		if c.shown.OK {
			met++
		} else {
			colour = v.bad
		}
	}
	return fmt.Sprintf("%d of %d cases went as expected; 6 lists them", met, len(v.cases)), colour
}

func (v *runView) draw(a area) string {
	list := area{a.width, min(len(v.cases)+tableMargin, a.height/2)}
	detail := v.detail(a.inside().width - 2)
	middle := area{a.width, min(len(detail.lines)+2, a.height-list.height)}
	rest := area{a.width, a.height - list.height - middle.height}
	if rest.height < 3 {
		middle.height, rest.height = middle.height+rest.height, 0
	}
	return stack(v.box(v.list.pane(v.theme, "Cases", v.columns(a), list, true), list), v.box(detail, middle), v.box(v.logPane(rest.inside()), rest))
}

func (v *runView) columns(a area) []column[*caseRow] {
	names := 4
	for _, c := range v.cases {
		names = max(names, len(c.Name))
	}
	figure := func(title string, from int, cell func(*scenarios.CaseResult) string) column[*caseRow] {
		return column[*caseRow]{title: title, width: 6, right: true, from: from, cell: func(c *caseRow, _ int) string {
			if c.runs == 0 {
				return ""
			}
			return cell(&c.shown)
		}}
	}
	return []column[*caseRow]{
		{title: "CASE", width: min(names, a.width/3), cell: func(c *caseRow, _ int) string { return text.Printable(c.Name) }},
		{title: "RESULT", grow: 1, cell: func(c *caseRow, _ int) string {
			switch {
			case c.runs > 0:
				return v.verdictStyle(c).Render(c.verdict())
			case v.running && c == v.cases[v.current]:
				return "running"
			}
			return v.dim.Render("to come")
		}},
		figure("FRAMES", 60, func(r *scenarios.CaseResult) string { return v.figure(r.Frames.Sent, unstyled) }),
		figure("LOST", 60, func(r *scenarios.CaseResult) string { return v.figure(r.Frames.Lost(), v.bad) }),
		figure("RESENT", 70, func(r *scenarios.CaseResult) string { return v.figure(r.Frames.Retransmitted, v.warn) }),
		figure("TIME", 70, func(r *scenarios.CaseResult) string { return number.Duration(r.Elapsed) }),
	}
}

func (v *runView) detail(width int) pane {
	c := v.cases[min(v.list.at, len(v.cases)-1)]
	var lines []string
	for _, description := range []string{v.scenario.Description, c.Description} {
		if description != "" {
			lines = append(lines, wrap(oneLine(description), unstyled, width)...)
		}
	}
	if c.shown.Failure != nil {
		first, _, _ := strings.Cut(c.shown.Failure.Error(), "\n")
		lines = append(lines, wrap(oneLine(first), v.bad, width)...)
	}
	lines = append(lines, v.dim.Render(fmt.Sprintf("expects %s, seed %d", text.Printable(c.Expect.String()), c.Seed)))
	return pane{title: text.Printable(c.Name), lines: indented(lines)}
}

func (v *runView) logPane(in area) pane {
	p := pane{title: "Timeline", lines: in.middle(v.dim.Render("Nothing has happened yet."))}
	if lines, _ := v.logs.latest(in.height); len(lines) > 0 {
		p.lines = nil
		for _, line := range lines {
			p.lines = append(p.lines, eventLine(line))
		}
	}
	return p
}
