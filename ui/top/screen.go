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

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui/internal/number"
	"github.com/vianet/vianet/watch"
)

// ErrQuit says that the user quit before a scenario had its result.
var ErrQuit = errors.New("stopped before the end, so there is no result")

// A RunFunc runs a scenario, as its Run method does.
type RunFunc func(context.Context, *scenarios.Scenario, scenarios.Options) (scenarios.Result, error)

// A Screen shows scenarios on a terminal while they run.
type Screen struct {
	Terminal *os.File
	// Stderr takes notes about the result, once the screen has closed.
	Stderr io.Writer
	// ReadOnly, unless empty, is why the user may not change the rules.
	ReadOnly string
}

// Run calls run and shows its progress. It returns its result once the user has quit. A case
// whose rules the user changed is inconclusive. The options' Log is held back until then,
// and the screen takes the place of their Event.
func (screen Screen) Run(ctx context.Context, s *scenarios.Scenario, options scenarios.Options, run RunFunc) (scenarios.Result, error) {
	m := newModel()
	m.run = newRunView(&m.theme, s, options)
	m.reset()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &runObserver{program: newProgram(ctx, m, screen.Terminal), quit: ctx.Done(), readOnly: screen.ReadOnly, edited: map[string]bool{}, judged: options.Judged}
	log, held := options.Log, &nodeLog{}
	options.Watchers, options.Judged, options.Log = append(slices.Clip(options.Watchers), p.watch), p.judge, held.write
	options.Event = m.run.logs.add

	var result scenarios.Result
	var err error
	var running sync.WaitGroup
	running.Go(func() {
		result, err = run(ctx, s, options)
		p.program.Send(finished{err})
	})
	drawErr := draw(p.program)
	cancel()
	running.Wait()

	lines, earlier := held.latest(keptLines)
	if earlier > 0 && log != nil {
		_, _ = fmt.Fprintf(screen.Stderr, "(%s of the log left out)\n", number.Of(earlier, "earlier line"))
	}
	for _, line := range lines {
		if log != nil {
			log(line.Node, line.At, line.Text)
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
			markInconclusive(c)
			result.OK = false
			_, _ = fmt.Fprintf(screen.Stderr, "Case %s is inconclusive, since its rules were changed by hand.\n", text.Quote(c.Name))
		}
	}
	return result, nil
}

// markInconclusive withdraws the verdict of a run whose rules the user changed.
func markInconclusive(r *scenarios.CaseResult) {
	r.Outcome, r.OK, r.Digest = scenarios.Inconclusive, false, ""
}

// A runObserver sends the events of each run to the screen. Only the goroutine that runs the scenario uses it.
type runObserver struct {
	program  *tea.Program
	quit     <-chan struct{}
	readOnly string
	// edited has the names of the cases whose rules the user changed.
	edited map[string]bool
	judged func(scenarios.CaseResult)
}

func (p *runObserver) watch(c scenarios.Case, network watch.Network) (func() error, error) {
	pacer, simulated := network.(watch.Pacer)
	feed := screenFeed
	if simulated {
		feed.Most *= 10 // so that no frame of a short run is skipped, even at full speed
	}
	source, first, err := open(network, feed)
	if err != nil {
		return nil, err
	}
	event, every := runStarted{readOnly: p.readOnly}, sampleEvery
	if p.readOnly == "" {
		event.edits = source.edits
	}
	if simulated {
		pacer.SetPace(0) // until the screen sets its own
		event.pacer, every = pacer, simulatedEvery
	}
	p.program.Send(event)
	p.program.Send(first)
	done := source.followRun(adaptiveInterval(every), func(next sample) { p.program.Send(next) })
	return func() error {
		err := done()
		p.edited[c.Name] = p.edited[c.Name] || source.edited
		if !simulated {
			// The cluster may outlive the run. A rule that has gone already is as good as removed.
			for _, name := range source.addedRules() {
				_ = network.RemoveRule(name)
			}
		}
		return err
	}, nil
}

func (p *runObserver) judge(result scenarios.CaseResult) {
	if p.judged != nil {
		p.judged(result)
	}
	if p.edited[result.Name] {
		markInconclusive(&result)
	}
	release := make(chan struct{})
	p.program.Send(runJudged{result, release})
	select {
	case <-release:
	case <-p.quit:
	}
}
