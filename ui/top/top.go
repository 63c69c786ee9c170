// Package top shows a running network: on a terminal as a screen that can also
// change its rules, and elsewhere as plain lines. docs/top.md describes it.
package top

import (
	"context"
	"errors"
	"os"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"github.com/vianet/vianet/watch"
)

// Interactive reports whether a screen can be drawn on out, and keys be read from standard input.
func Interactive(out *os.File) bool {
	return term.IsTerminal(int(out.Fd())) && term.IsTerminal(int(os.Stdin.Fd())) && os.Getenv("TERM") != "dumb"
}

// Show draws a live cluster on the terminal until the user quits. Advice lists
// commands that would start traffic. It returns the names of the rules that the
// user added and left in force.
func Show(ctx context.Context, out *os.File, network watch.Network, advice []string) (added []string, err error) {
	source, first, err := open(network, screenFeed)
	if err != nil {
		return nil, err
	}
	m := newModel()
	m.edits, m.scene.idleAdvice = source.edits, advice
	m.Update(first)
	program := newProgram(ctx, m, out)

	following, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	var silence error
	go func() {
		defer close(stopped)
		lost := source.follow(following, gently(sampleEvery), func(news sample) { program.Send(news) })
		if unanswered(lost) {
			silence = lost
			program.Quit()
		} else if lost != nil {
			frames, _ := source.close() // there is no one left to tell of an error
			program.Send(gone{frames})
		}
	}()
	err = draw(program)
	stop()
	// Closing first ends a snapshot that a stopped cluster would never answer.
	_, closeErr := source.close()
	if <-stopped; m.gone {
		return nil, err
	}
	return source.standing(), errors.Join(err, silence, closeErr)
}

func newProgram(ctx context.Context, m *model, out *os.File) *tea.Program {
	const mostRedraws = 30 // a second, while keys are pressed
	options := []tea.ProgramOption{tea.WithContext(ctx), tea.WithOutput(out), tea.WithFPS(mostRedraws)}
	// Any value asks for no colour, but Bubble Tea knows only those that mean true.
	if os.Getenv("NO_COLOR") != "" {
		options = append(options, tea.WithColorProfile(colorprofile.ASCII))
	}
	return tea.NewProgram(m, options...)
}

// draw runs a program. A signal is one more way to quit.
func draw(program *tea.Program) error {
	_, err := program.Run()
	if errors.Is(err, tea.ErrInterrupted) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
