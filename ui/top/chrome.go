package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/ui/internal/number"
)

// minScreen is the smallest screen that the views fit.
var minScreen = area{40, 12}

func (m *model) View() tea.View {
	if m.width == 0 || m.height == 0 {
		return tea.View{AltScreen: true} // the size is not known yet
	}
	if m.width < minScreen.width || m.height < minScreen.height {
		words := fmt.Sprintf("The terminal is too small: vianet needs %dx%d. q quits.", minScreen.width, minScreen.height)
		return tea.View{Content: unstyled.Width(m.width).Height(m.height).MaxWidth(m.width).MaxHeight(m.height).Render(words), AltScreen: true}
	}
	const headHeight = 2
	foot := last(append(m.banner(), m.footer()...), m.height/3)
	for i := range foot {
		foot[i] = fit(foot[i], m.width)
	}
	draw := m.view().draw
	if m.help != nil {
		draw = m.drawHelp
	}
	body := draw(area{m.width, m.height - headHeight - len(foot)})
	return tea.View{Content: stack(m.header(), fit(m.tabs(), m.width), body, stack(foot...)), AltScreen: true}
}

func (m *model) header() string {
	th, latest := &m.theme, &m.viewData.latest
	name, state, clock := latest.Name, th.good.Render("● live"), latest.Elapsed.Truncate(time.Second).String()
	facts := []string{number.Of(len(latest.Nodes), "node"), number.Of(len(latest.Rules), "rule")}
	switch {
	case m.gone:
		state = th.bad.Bold(true).Render("✕ gone")
	case m.run != nil:
		name, state, clock = m.run.title(), m.run.state(), number.Duration(latest.Elapsed)
		facts = append(m.run.facts(), facts...)
	}
	left := inverse.Inherit(th.accent).Render(" vianet ") + " " + bold.Render(text.Printable(name))
	right := state + "  " + clock + " "
	for _, fact := range facts {
		more := left + th.dim.Render(" · "+fact)
		if lipgloss.Width(more+right) >= m.width {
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
			digit := fmt.Sprint(i + 1)
			switch {
			case i == m.tab && m.help == nil:
				line += th.accent.Bold(true).Render("[" + digit + " " + v.name() + "]")
			case brief:
				line += " " + th.accent.Render(digit) + " "
			default:
				line += " " + th.accent.Render(digit) + " " + v.name() + " "
			}
		}
		return line
	}
	line, skipped := join(false), ""
	if lipgloss.Width(line) > m.width {
		line = join(true)
	}
	if n := m.viewData.log.skipped; n > 0 {
		skipped = th.dim.Render(number.Rough(float64(n)) + " skipped ")
	}
	if lipgloss.Width(line+skipped) >= m.width {
		return line
	}
	return spread(line, skipped, m.width)
}

// banner is the line above the footer on every view: that the cluster has gone, or the state of a watched run.
func (m *model) banner() []string {
	if m.gone {
		return []string{inverse.Inherit(m.theme.bad).Render(fit(" The cluster has gone. This is the last that was seen of it.", m.width))}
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
		return []string{" " + th.bad.Render(oneLine(m.notice.words))}
	case m.notice.words != "":
		return []string{" " + th.good.Render(oneLine(m.notice.words))}
	case m.help != nil:
		hints = []key.Binding{hint("esc", "back"), hint("↑↓", "scroll")}
	case m.edits == nil:
		hints = slices.DeleteFunc(slices.Clone(hints), func(h key.Binding) bool { return isFaultKey(h.Help().Key) })
	}
	always := th.hintLine([]key.Binding{hint("?", "help"), hint("q", "quit")}, m.width)
	return []string{spread(th.hintLine(hints, m.width-lipgloss.Width(always)-1), always, m.width)}
}

// oneLine makes a message of several lines, such as an error with its hint, into one printable line.
func oneLine(s string) string {
	return text.Printable(strings.Join(strings.Fields(strings.ReplaceAll(s, "\n  hint:", ";")), " "))
}
