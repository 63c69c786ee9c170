// Package director is the event loop of a live run, whether that runs a Go program or
// outside commands. It follows crashes and pauses, starts the rules, keeps the
// timeout and logs. The workload decides which processes to start, and what their exits mean.
package director

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/awake"
	"github.com/vianet/vianet/internal/run/trigger"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// Cluster is the part of a cluster.Cluster that a Director uses.
type Cluster interface {
	Begin(seed uint64, rules []faults.Rule) error
	Signal(faults.Signal) error
	Settle(ctx context.Context) error
	TakeEvents(watch.EventsRequest) (watch.Events, error)
	Halts() (watch.Halts, error)
	WatchHalts(ctx context.Context, changed func(watch.Halts)) error
}

// A Director directs one run, in two phases with a timeout each: the start-up, and the
// run proper, which follows Begin. Time for which this process is suspended does not
// count towards a timeout, since it could then neither start processes nor see them exit.
//
// One goroutine owns a Director. Others start with Go, and may only call Post, Record and Trigger.
type Director struct {
	// Report is the workload's to fill in, except for Elapsed, which is the time since the phase started.
	Report node.Report

	cluster  Cluster
	log      func(node string, at time.Duration, line string)
	halts    watch.Halts
	begun    bool
	recorder *recorder // nil unless the run keeps a timeline
	triggers triggers

	// run ends with the caller's context or with Stop. phase also ends at its timeout.
	run, phase       context.Context
	endRun, endPhase context.CancelFunc
	phaseStart       time.Time

	events     chan func() error
	wake       <-chan time.Time
	goroutines sync.WaitGroup
}

// New starts the start-up phase of a run that will begin with the rules. The log may be nil. The caller must call Stop.
func New(ctx context.Context, cluster Cluster, rules []faults.Rule, timeout time.Duration, log func(node string, at time.Duration, line string)) *Director {
	d := &Director{cluster: cluster, log: log, halts: watch.Halts{}, events: make(chan func() error)}
	d.triggers.set = trigger.New(rules)
	d.run, d.endRun = context.WithCancel(ctx)
	d.startPhase(timeout)
	d.Go(func() {
		err := cluster.WatchHalts(d.run, func(halts watch.Halts) {
			d.Post(func() error { d.mergeHalts(halts); return nil })
		})
		d.Post(func() error { return err })
	})
	return d
}

func (d *Director) startPhase(timeout time.Duration) {
	d.phase, d.endPhase = awake.WithTimeout(d.run, timeout, context.DeadlineExceeded)
	d.phaseStart, d.Report.Elapsed = time.Now(), 0
}

func (d *Director) updateElapsed() { d.Report.Elapsed = time.Since(d.phaseStart) }

// Begin puts the seed and the rules in force, and starts the run proper. Later calls do nothing.
func (d *Director) Begin(seed uint64, rules []faults.Rule, timeout time.Duration) error {
	if d.begun {
		return nil
	}
	err := d.cluster.Begin(seed, rules)
	d.begun = true
	d.endPhase()
	d.startPhase(timeout)
	if err != nil {
		return err
	}
	return d.signal((*trigger.Set).Begin)
}

// Begun reports whether Begin has been called.
func (d *Director) Begun() bool { return d.begun }

// Until handles events until done reports true, the Report has a failure, or there is
// an error. It calls advance first and after each event, to start whatever may start.
func (d *Director) Until(done func() bool, advance func() error) (err error) {
	defer d.updateElapsed()
	for confirmed := false; err == nil && d.Report.Failure == nil; {
		if err = advance(); err != nil {
			break
		}
		switch {
		case !done():
			confirmed, err = false, d.handleEvent()
		case !confirmed:
			// Halts and exits arrive on separate connections, so done may have judged by old halts.
			confirmed, err = true, d.RefreshHalts()
		default:
			return nil
		}
	}
	return err
}

func (d *Director) handleEvent() error {
	if d.phase.Err() == nil {
		select {
		case handle := <-d.events:
			d.updateElapsed()
			return handle()
		case <-d.wake:
			return nil
		case <-d.phase.Done():
		}
	}
	return context.Cause(d.phase)
}

// Settle waits until every frame that has been sent is delivered or lost.
func (d *Director) Settle() error {
	defer d.updateElapsed()
	return d.cluster.Settle(d.phase)
}

// TimedOut reports whether an error from Until or Settle is the phase's own timeout.
func (d *Director) TimedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) && d.run.Err() == nil
}

// Go starts a goroutine that Stop waits for.
func (d *Director) Go(f func()) { d.goroutines.Go(f) }

// Post has Until call handle, and end with its error. It reports false if the run ended first.
func (d *Director) Post(handle func() error) bool {
	select {
	case d.events <- handle:
		return true
	case <-d.run.Done():
		return false
	}
}

// WakeAfter has Until call advance after the delay, even if there is no event.
func (d *Director) WakeAfter(delay time.Duration) { d.wake = time.After(delay) }

// Halt returns the latest that is known of a node's crashes and pauses.
func (d *Director) Halt(node string) watch.Halt { return d.halts[node] }

// RefreshHalts brings Halt up to date, without waiting for the event that would.
func (d *Director) RefreshHalts() error {
	halts, err := d.cluster.Halts()
	d.mergeHalts(halts)
	return err
}

// mergeHalts never forgets a crash, although an event may be older than the last refresh.
func (d *Director) mergeHalts(halts watch.Halts) {
	for name, halt := range halts {
		if halt.Crashes >= d.halts[name].Crashes {
			d.halts[name] = halt
		}
	}
}

// Note logs a remark about a node, and adds it to the timeline.
func (d *Director) Note(node, line string) {
	d.Record(trace.Event{Node: node, Kind: trace.Note, Text: line})
	d.Log(node, line)
}

// Log passes on a line from a node or about it, at the time of the current event.
func (d *Director) Log(node, line string) {
	if d.log != nil {
		d.log(node, d.Report.Elapsed, line)
	}
}

// Stop ends the run. It calls kill to end the workload's processes, and then waits for every goroutine.
func (d *Director) Stop(kill func()) {
	d.endRun()
	kill()
	d.goroutines.Wait()
}
