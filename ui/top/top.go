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

// Show draws a live cluster on the terminal until the user quits. While the cluster is
// idle, it suggests trafficCommands. It returns the names of the rules that the
// user added and left in force.
func Show(ctx context.Context, out *os.File, network watch.Network, trafficCommands []string) (added []string, err error) {
	source, first, err := open(network, screenFeed)
	if err != nil {
		return nil, err
	}
	m := newModel()
	m.edits, m.viewData.trafficCommands = source.edits, trafficCommands
	m.Update(first)
	program := newProgram(ctx, m, out)

	following, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	var timeout error
	go func() {
		defer close(stopped)
		readErr := source.follow(following, adaptiveInterval(sampleEvery), func(next sample) { program.Send(next) })
		if timedOut(readErr) {
			timeout = readErr
			program.Quit()
		} else if readErr != nil {
			frames, _ := source.close() // there is no one left to tell of an error
			program.Send(gone{frames})
		}
	}()
	err = draw(program)
	stop()
	// Closing first ends a snapshot that a stopped cluster would never answer.
	_, closeErr := source.close()
	<-stopped
	if m.gone {
		return nil, err
	}
	return source.addedRules(), errors.Join(err, timeout, closeErr)
}

func newProgram(ctx context.Context, m *model, out *os.File) *tea.Program {
	const maxFPS = 30
	options := []tea.ProgramOption{tea.WithContext(ctx), tea.WithOutput(out), tea.WithFPS(maxFPS)}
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
