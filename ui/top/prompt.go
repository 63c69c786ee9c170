package top

import (
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/vianet/vianet/scenarios"
)

// A prompt is a line that the user types at the bottom of the screen.
type prompt struct {
	input   textinput.Model
	example string
	// filter follows the text as it is typed. It is nil if the text is a rule.
	filter *filter
	// problem is what is wrong with the rule.
	problem string
}

func newPrompt(label, start, example string) *prompt {
	const longest = 4096
	p := &prompt{input: textinput.New(), example: example}
	p.input.Prompt, p.input.CharLimit = label, longest
	p.input.SetStyles(textinput.Styles{})
	p.input.SetValue(start)
	p.input.Focus()
	return p
}

func filterPrompt(f *filter) *prompt {
	p := newPrompt(" / ", strings.Join(*f, " "), "words that a row must have, or lack after a !, as in: n1 !ack")
	p.filter = f
	return p
}

// rulePrompt starts a rule that selects the target.
func rulePrompt(t target) *prompt {
	start := ruleText(t.selects)
	if start != "" {
		start += ", "
	}
	return newPrompt(" rule: ", start, "a rule as in a file, such as: from: n1, reorder: 5%, for: 10s")
}

func (p *prompt) update(msg tea.Msg) {
	p.input, _ = p.input.Update(msg) // its commands blink the cursor and read the clipboard
	p.problem = ""
	if p.filter != nil {
		*p.filter = parseFilter(p.input.Value())
	}
}

func (p *prompt) lines(th *theme, width int) []string {
	p.input.SetWidth(max(width-len(p.input.Prompt)-2, 1))
	p.input.SetCursor(p.input.Position()) // scrolls to suit the width
	if p.problem != "" {
		return append(wrap(" "+p.problem, th.bad, width), p.input.View())
	}
	return []string{th.dim.Render(" Type " + p.example), p.input.View()}
}

// promptKey gives a key to the prompt.
func (m *model) promptKey(msg tea.KeyPressMsg) tea.Cmd {
	switch p, key := m.prompt, msg.String(); {
	case key == "esc" && p.filter != nil:
		m.prompt, *p.filter = nil, nil
	case key == "esc", key == "enter" && p.filter != nil:
		m.prompt = nil
	case key == "enter":
		typed := strings.TrimSpace(p.input.Value())
		if !strings.HasPrefix(typed, "{") {
			typed = "{" + typed + "}"
		}
		rule, err := scenarios.ParseRule(typed, nil)
		if err != nil {
			p.problem = strings.TrimPrefix(oneLine(err.Error()), "RULE: ")
			return nil
		}
		m.prompt = nil
		return m.submit(func(e *editor) (string, error) { return e.add(rule) })
	default:
		p.update(msg)
	}
	return nil
}
