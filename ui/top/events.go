package top

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/watch"
)

// verdictTime is how long a verdict stays before the next case starts.
const verdictTime = 3 * time.Second

// A runEvent is a message about the scenario that is being watched.
type runEvent interface{ apply(*model) tea.Cmd }

// runStarted says that a run is about to send its first frame.
type runStarted struct {
	// pacer is nil if the run is live. edits is nil if the rules cannot change, and readOnly then says why.
	pacer    watch.Pacer
	edits    chan<- edit
	readOnly string
}

func (e runStarted) apply(m *model) tea.Cmd {
	v := m.run
	if v.cases[v.current].runs == v.repeat {
		v.current++
	}
	v.running = true
	v.pace.start(e.pacer, v.cases[v.current].runs > 0)
	m.reset()
	m.edits, m.readOnly = e.edits, e.readOnly
	if m.prompt != nil && m.prompt.filter != nil {
		m.prompt = nil // its list has gone
	}
	return nil
}

// runJudged says that a run has its verdict. The next run waits until release is closed.
type runJudged struct {
	result  scenarios.CaseResult
	release chan<- struct{}
}

func (e runJudged) apply(m *model) tea.Cmd {
	v := m.run
	c := v.cases[v.current]
	if c.runs == 0 || c.shown.OK && !e.result.OK {
		c.shown = e.result
	}
	c.runs++
	if e.result.Failure != nil {
		c.failed++
	}
	v.running, v.pace.pacer = false, nil
	m.end("the run has ended")
	if c.runs < v.repeat || v.current == len(v.cases)-1 {
		close(e.release)
		return nil
	}
	v.release, v.verdictShown = e.release, false
	return tea.Tick(verdictTime, func(time.Time) tea.Msg { return verdictShown{e.release} })
}

// verdictShown says that a verdict has been on show for long enough.
type verdictShown struct{ release chan<- struct{} }

func (e verdictShown) apply(m *model) tea.Cmd {
	if v := m.run; v.release == e.release {
		v.verdictShown = true
		v.startNextIfDue()
	}
	return nil
}

// finished says that the scenario has a result, or else has failed to run.
type finished struct{ err error }

func (e finished) apply(m *model) tea.Cmd {
	m.run.over = true
	if e.err != nil {
		return tea.Quit
	}
	return nil
}

// startNextIfDue starts the next case once the verdict has been shown, unless the run is paused.
func (v *runView) startNextIfDue() {
	if v.release != nil && v.verdictShown && !v.pace.paused {
		close(v.release)
		v.release = nil
	}
}

// control handles the keys that pause, step and skip a run, and reports whether key is one.
func (v *runView) control(key string) bool {
	switch {
	case v.over:
		return false
	case key == "n" && v.release != nil:
		close(v.release)
		v.release = nil
		return true
	case v.live:
		return false
	}
	defer v.startNextIfDue()
	return v.pace.press(key)
}
