package top

import (
	"strconv"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/vianet/vianet/faults"
)

// noticeTime is how long a notice stays, unless a key clears it first.
const noticeTime = 5 * time.Second

// A notice is a message on the bottom line, in reply to a key.
type notice struct {
	words string
	bad   bool
}

// The messages besides a sample.
type (
	// gone says that the cluster has gone away, and carries its last frames.
	gone struct{ frames frameLog }
	// expired ends the notice with that number.
	expired int
)

// model is the whole screen.
type model struct {
	area
	theme    theme
	viewData *viewData
	views    []view
	tab      int

	// edits takes changes of rules. If it is nil, readOnly says why there can be none.
	edits    chan<- edit
	readOnly string
	gone     bool
	// run is nil unless a scenario is being watched.
	run *runView

	// help and prompt are nil unless they are open.
	help    *viewport.Model
	prompt  *prompt
	notice  notice
	notices int
}

func newModel() *model {
	m := &model{theme: neutralTheme, readOnly: "there is no network yet"}
	m.reset()
	return m
}

// reset clears the views for another network.
func (m *model) reset() {
	s := &viewData{theme: &m.theme, stats: &stats{}, log: &frameLog{}}
	frames := newFramesView(s)
	if len(m.views) > 0 {
		frames.list.filter = m.frames().list.filter
	}
	m.viewData, m.views = s, []view{newOverview(s), &heatView{viewData: s, column: 1}, newConnectionsView(s), frames, newFaultsView(s)}
	if m.run != nil {
		m.views = append(m.views, m.run)
	}
}

func (m *model) frames() *framesView { return m.views[3].(*framesView) }

func (m *model) view() view { return m.views[m.tab] }

// Init asks for the background, and does not wait for an answer.
func (m *model) Init() tea.Cmd { return tea.RequestBackgroundColor }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.area = area{msg.Width, msg.Height}
	case tea.BackgroundColorMsg:
		m.theme = lightTheme
		if msg.IsDark() {
			m.theme = darkTheme
		}
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.prompt != nil {
			m.prompt.update(msg)
		}
	case sample:
		cmd = m.take(msg)
	case gone:
		m.viewData.log.take(msg.frames)
		m.end("the cluster has gone")
		m.gone = true
	case expired:
		if int(msg) == m.notices {
			m.notice = notice{}
		}
	case runEvent:
		cmd = msg.apply(m)
	}
	m.view().refresh()
	return m, cmd
}

func (m *model) take(next sample) tea.Cmd {
	m.viewData.add(next.snapshot, next.atLeast)
	m.viewData.log.take(next.frames)
	if m.run != nil {
		m.run.pace.observe(next.snapshot.Frames.Delivered + next.snapshot.Frames.Lost())
	}
	if next.notice.words == "" {
		return nil
	}
	return m.notify(next.notice)
}

// end keeps the final state of a network on the screen, and refuses further edits.
func (m *model) end(why string) { m.edits, m.readOnly, m.viewData.ended = nil, why, true }

func (m *model) notify(n notice) tea.Cmd {
	m.notice = n
	m.notices++
	number := expired(m.notices)
	return tea.Tick(noticeTime, func(time.Time) tea.Msg { return number })
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	key := msg.String()
	m.notice = notice{}
	switch number, _ := strconv.Atoi(key); {
	case key == "ctrl+c", key == "q" && m.prompt == nil:
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case m.prompt != nil:
		return m.promptKey(msg)
	case m.help != nil && (key == "?" || key == "esc"):
		m.help = nil
	case key == "?":
		m.help = new(viewport.New())
	case number >= 1 && number <= len(m.views):
		m.tab, m.help = number-1, nil
	case key == "tab":
		m.tab, m.help = (m.tab+1)%len(m.views), nil
	case key == "shift+tab":
		m.tab, m.help = (m.tab+len(m.views)-1)%len(m.views), nil
	case m.run != nil && m.run.control(key):
	case m.help != nil:
		scroll(m.help, key)
	case isFaultKey(key):
		return m.fault(key)
	case key == "/" && m.view().filtered() != nil:
		m.prompt = filterPrompt(m.view().filtered())
	case m.view().press(key):
	case key == "esc" && m.view().filtered() != nil:
		*m.view().filtered() = nil
	}
	return nil
}

func (m *model) fault(key string) tea.Cmd {
	t, selected := m.view().target()
	switch {
	case m.edits == nil:
		return m.submit(nil)
	case key == "a":
		m.prompt = rulePrompt(t)
		return nil
	case key == "X":
		return m.submit(removeAll)
	case !selected:
		return m.notify(notice{words: "select a node, a link or a connection first", bad: true})
	}
	return m.submit(map[string]func() edit{"l": t.addLoss, "d": t.addDelay, "p": t.toggleCut, "r": t.reset, "x": t.removeRules}[key]())
}

func (m *model) submit(change edit) tea.Cmd {
	if m.edits == nil {
		return m.notify(notice{words: "the rules cannot change: " + m.readOnly, bad: true})
	}
	select {
	case m.edits <- change:
		return nil
	default:
		return m.notify(notice{words: "the network has yet to take the last changes", bad: true})
	}
}

func isFaultKey(key string) bool { return len(key) == 1 && strings.Contains("ldprxXa", key) }

// A viewData is the state that all views share.
type viewData struct {
	*theme
	*stats
	log *frameLog
	// trafficCommands are suggested to the user while the network is idle.
	trafficCommands []string
	// ended is set once the network has stopped. The map then shows totals in place of rates.
	ended bool
}

// A view is one tab.
type view interface {
	name() string
	// refresh rebuilds the rows after the data or the view's filter has changed.
	refresh()
	// draw returns a block that fills the area exactly.
	draw(area) string
	// press handles a key, and reports whether it is one of the view's own.
	press(key string) bool
	// filtered returns the filter of the list that has the focus, or nil if there is none.
	filtered() *filter
	// target returns what the fault keys would act on.
	target() (target, bool)
	// hints lists the view's most useful keys, the best first.
	hints() []key.Binding
}

var faultHints = []key.Binding{hint("l", "loss"), hint("d", "delay"), hint("p", "partition"), hint("x", "heal")}

// faultHintsFor adds the key that only a TCP connection takes.
func faultHintsFor(proto faults.Proto) []key.Binding {
	if proto != faults.TCP {
		return faultHints
	}
	return append([]key.Binding{hint("r", "reset")}, faultHints...)
}

// wide is the width from which panes stand side by side.
const wide = 150
