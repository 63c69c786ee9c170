package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/vianet/vianet/internal/text"
)

// least is the smallest screen on which the views say anything.
var least = area{40, 12}

func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.lines(), "\n"))
	view.AltScreen = true
	return view
}

// lines fills the screen exactly.
func (m *model) lines() []string {
	var lines []string
	if m.width < least.width || m.height < least.height {
		lines = wrap(fmt.Sprintf("The terminal is too small: vianet needs %dx%d. q quits.", least.width, least.height), "", m.width)
		lines = append(lines, make([]string, m.height)...)[:m.height]
		return m.fitted(lines)
	}
	head, foot := m.fitted([]string{m.header(), m.tabs()}), m.fitted(last(append(m.banner(), m.footer()...), m.height/3))
	body := area{m.width, m.height - len(head) - len(foot)}
	if m.help != nil {
		lines = m.theme.box(m.help.pane(&m.theme, "Help", m.helpLines(), body), body)
	} else {
		lines = m.view().draw(body)
	}
	return slices.Concat(head, lines, foot)
}

func (m *model) fitted(lines []string) []string {
	for i := range lines {
		lines[i] = fit(lines[i], m.width)
	}
	return lines
}

func (m *model) header() string {
	th, latest := &m.theme, &m.scene.latest
	name, state, clock := latest.Name, th.good.on("● live"), latest.Elapsed.Truncate(time.Second).String()
	facts := []string{counted(len(latest.Nodes), "node"), counted(len(latest.Rules), "rule")}
	switch {
	case m.gone:
		state = (bold + th.bad).on("✕ gone")
	case m.run != nil:
		name, state, clock = m.run.title(), m.run.state(), span(latest.Elapsed)
		facts = append(m.run.facts(), facts...)
	}
	left := (bold + reverse + th.accent).on(" vianet ") + " " + bold.on(text.Printable(name))
	right := state + "  " + clock + " "
	for _, fact := range facts {
		more := left + th.dim.on(" · "+fact)
		if ansi.StringWidth(more+right) >= m.width {
			break
		}
		left = more
	}
	return spread(left, right, m.width)
}

// tabs names every view if there is room, and else only the one on show.
func (m *model) tabs() string {
	th := &m.theme
	join := func(brief bool) (line string) {
		for i, v := range m.views {
			number := fmt.Sprint(i + 1)
			switch {
			case i == m.tab && m.help == nil:
				line += (bold + th.accent).on("[" + number + " " + v.name() + "]")
			case brief:
				line += " " + th.accent.on(number) + " "
			default:
				line += " " + th.accent.on(number) + " " + v.name() + " "
			}
		}
		return line
	}
	line, skipped := join(false), ""
	if ansi.StringWidth(line) > m.width {
		line = join(true)
	}
	if n := m.scene.log.skipped; n > 0 {
		skipped = th.dim.on(roughly(float64(n)) + " skipped ")
	}
	if ansi.StringWidth(line+skipped) >= m.width {
		return line
	}
	return spread(line, skipped, m.width)
}

// banner is what the user must not miss, on any view.
func (m *model) banner() []string {
	if m.gone {
		return []string{(bold + reverse + m.theme.bad).on(fit(" The cluster has gone. This is the last that was seen of it.", m.width))}
	}
	if m.run != nil {
		return []string{m.run.banner(m.width)}
	}
	return nil
}

func (m *model) footer() []string {
	th := &m.theme
	hints := m.view().hints()
	switch {
	case m.prompt != nil:
		return m.prompt.lines(th, m.width)
	case m.notice.bad:
		return []string{" " + th.bad.on(oneLine(m.notice.words))}
	case m.notice.words != "":
		return []string{" " + th.good.on(oneLine(m.notice.words))}
	case m.help != nil:
		hints = []hint{{"esc", "back"}, {"↑↓", "scroll"}}
	case m.edits == nil:
		hints = slices.DeleteFunc(slices.Clone(hints), func(h hint) bool { return isFaultKey(h.key) })
	}
	always := th.hintLine([]hint{{"?", "help"}, {"q", "quit"}}, m.width)
	return []string{spread(th.hintLine(hints, m.width-ansi.StringWidth(always)-1), always, m.width)}
}

// hintLine has as many hints as fit.
func (t *theme) hintLine(hints []hint, width int) (line string) {
	for _, h := range hints {
		more := line + " " + (bold + t.accent).on(h.key) + " " + t.dim.on(h.does) + " "
		if ansi.StringWidth(more) > width {
			break
		}
		line = more
	}
	return line
}

// oneLine makes a message of several lines, such as an error with its hint, safe for one.
func oneLine(s string) string {
	return text.Printable(strings.Join(strings.Fields(strings.ReplaceAll(s, "\n  hint:", ";")), " "))
}
