package top

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/watch"
)

// lingerTime is how long a verdict stays before the next case starts.
const lingerTime = 3 * time.Second

// A runEvent is a message about the scenario that is being watched.
type runEvent interface{ happen(*model) tea.Cmd }

// began is a run that is about to send its first frame.
type began struct {
	// pacer is nil if the run is live, and edits if locked says why its rules cannot change.
	pacer  watch.Pacer
	edits  chan<- edit
	locked string
}

func (e began) happen(m *model) tea.Cmd {
	v := m.run
	if v.cases[v.current].runs == v.repeat {
		v.current++
	}
	v.running = true
	v.pace.start(e.pacer, v.cases[v.current].runs > 0)
	m.reset()
	m.edits, m.locked = e.edits, e.locked
	if m.prompt != nil && m.prompt.filter != nil {
		m.prompt = nil // its list has gone
	}
	return nil
}

// judged is a run that has ended. The next waits until release is closed.
type judged struct {
	result  scenarios.CaseResult
	release chan<- struct{}
}

func (e judged) happen(m *model) tea.Cmd {
	v := m.run
	c := v.cases[v.current]
	if c.runs == 0 || c.shown.OK && !e.result.OK {
		c.shown = e.result
	}
	if c.runs++; e.result.Failure != nil {
		c.failed++
	}
	v.running, v.pace.pacer = false, nil
	m.end("the run has ended")
	if c.runs < v.repeat || v.current == len(v.cases)-1 {
		close(e.release)
		return nil
	}
	v.release, v.lingered = e.release, false
	return tea.Tick(lingerTime, func(time.Time) tea.Msg { return lingered{e.release} })
}

// lingered says that a verdict has been on show for long enough.
type lingered struct{ release chan<- struct{} }

func (e lingered) happen(m *model) tea.Cmd {
	if v := m.run; v.release == e.release {
		v.lingered = true
		v.goOn()
	}
	return nil
}

// finished says that the scenario has a result, or else has failed to run.
type finished struct{ err error }

func (e finished) happen(m *model) tea.Cmd {
	if m.run.over = true; e.err != nil {
		return tea.Quit
	}
	return nil
}

// goOn starts the next case if it is due.
func (v *runView) goOn() {
	if v.release != nil && v.lingered && !v.pace.paused {
		close(v.release)
		v.release = nil
	}
}

// steer obeys a key, and reports whether it is one that steers the run.
func (v *runView) steer(key string) bool {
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
	defer v.goOn()
	return v.pace.press(key)
}
