package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	tea "charm.land/bubbletea/v2"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/watch"
)

// ErrQuit says that the user quit before a scenario had its result.
var ErrQuit = errors.New("stopped before the end, so there is no result")

// A Player runs a scenario, as its Run method does.
type Player func(context.Context, *scenarios.Scenario, scenarios.Options) (scenarios.Result, error)

// A Theatre shows scenarios on a terminal while they run.
type Theatre struct {
	Screen *os.File
	// Remarks takes what must be said of a result, once the screen has closed.
	Remarks io.Writer
	// Locked, unless empty, is why the user may not change the rules.
	Locked string
}

// Play shows what play runs, and returns its result once the user has quit. A case
// whose rules the user changed is inconclusive. What the nodes log is held back until then.
func (t Theatre) Play(ctx context.Context, s *scenarios.Scenario, options scenarios.Options, play Player) (scenarios.Result, error) {
	m := newModel()
	m.run = newRunView(&m.theme, s, options)
	m.reset()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &performance{program: newProgram(ctx, m, t.Screen), quit: ctx.Done(), locked: t.Locked, edited: map[string]bool{}, judged: options.Judged}
	log := options.Log
	options.Watchers, options.Judged, options.Log = append(slices.Clip(options.Watchers), p.watch), p.judge, m.run.logs.write

	var result scenarios.Result
	var err error
	var playing sync.WaitGroup
	playing.Go(func() {
		result, err = play(ctx, s, options)
		p.program.Send(finished{err})
	})
	drawErr := draw(p.program)
	cancel()
	playing.Wait()

	lines, earlier := m.run.logs.latest(keptLines)
	if earlier > 0 {
		_, _ = fmt.Fprintf(t.Remarks, "(%s of the log left out)\n", counted(earlier, "earlier line"))
	}
	for _, line := range lines {
		if log != nil {
			log(line.node, line.at, line.words)
		}
	}
	if errors.Is(err, context.Canceled) {
		err = ErrQuit
	}
	if err = cmp.Or(drawErr, err); err != nil {
		return scenarios.Result{}, err
	}
	for i := range result.Cases {
		if c := &result.Cases[i]; p.edited[c.Name] {
			void(c)
			result.OK = false
			_, _ = fmt.Fprintf(t.Remarks, "Case %s is inconclusive, since its rules were changed by hand.\n", text.Quote(c.Name))
		}
	}
	return result, nil
}

// void takes back the verdict of a run that was no longer the one that its file describes.
func void(r *scenarios.CaseResult) { r.Outcome, r.OK, r.Digest = scenarios.Inconclusive, false, "" }

// A performance tells the screen of each run. It belongs to the goroutine that plays.
type performance struct {
	program *tea.Program
	quit    <-chan struct{}
	locked  string
	// edited has the names of the cases whose rules the user changed.
	edited map[string]bool
	judged func(scenarios.CaseResult)
}

func (p *performance) watch(c scenarios.Case, network watch.Network) (func() error, error) {
	pacer, simulated := network.(watch.Pacer)
	feed := screenFeed
	if simulated {
		feed.Most *= 10 // so that a run of a few thousand frames is whole, even flat out
	}
	source, first, err := open(network, feed)
	if err != nil {
		return nil, err
	}
	event, every := began{locked: p.locked}, sampleEvery
	if p.locked == "" {
		event.edits = source.edits
	}
	if simulated {
		pacer.SetPace(0) // until the screen sets its own
		event.pacer, every = pacer, simulatedEvery
	}
	p.program.Send(event)
	p.program.Send(first)
	done := source.followRun(gently(every), func(news sample) { p.program.Send(news) })
	return func() error {
		err := done()
		p.edited[c.Name] = p.edited[c.Name] || source.edited
		if !simulated {
			// The cluster may outlive the run. A rule that has gone already is as good as removed.
			for _, name := range source.standing() {
				_ = network.RemoveRule(name)
			}
		}
		return err
	}, nil
}

func (p *performance) judge(result scenarios.CaseResult) {
	if p.judged != nil {
		p.judged(result)
	}
	if p.edited[result.Name] {
		void(&result)
	}
	release := make(chan struct{})
	p.program.Send(judged{result, release})
	select {
	case <-release:
	case <-p.quit:
	}
}
