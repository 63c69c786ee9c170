// Package gate synchronizes a simulation with viewers, which live in real time. It holds the run between two
// steps: to pace it, to wait for a slow viewer, or while a viewer reads it or changes its rules. Only a change
// of rules affects the run's outcome.
package gate

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
)

var errOver = errors.New("the simulation is over")

// A Gate is a watch.Network and a watch.Pacer. Its simulation calls Start, Admit before each step, then Finish,
// and Close when the viewers have done.
type Gate struct {
	fabric *fabric.Fabric
	layout *topology.Topology
	seed   uint64

	// needsCheck is false while Admit can return without taking the lock.
	needsCheck atomic.Bool
	// now is the virtual time that viewers see. Whoever owns the fabric may change it.
	now sched.Time

	mu      sync.Mutex
	changed sync.Cond
	// running is set while the simulation owns the fabric, and waiters counts the viewers that wait for it.
	running bool
	waiters int
	// holding is set while Admit waits, and held from then until Held is called.
	holding, held bool
	// rulesChanged is set if a viewer has changed the rules since the last step.
	rulesChanged                 bool
	released, finished, isClosed bool
	feeds                        []*simFeed
	pacer
}

// New returns a gate for a run that has yet to start.
func New(f *fabric.Fabric, layout *topology.Topology, seed uint64) *Gate {
	g := &Gate{fabric: f, layout: layout, seed: seed, pacer: pacer{pace: unpaced}}
	g.changed.L = &g.mu
	g.needsCheck.Store(true)
	return g
}

// Start takes the fabric from the viewers, since the simulation reads it to find its first step.
func (g *Gate) Start() { g.set(func() { g.running = true }) }

// Admit returns when the simulation may take a step at next. If a viewer has
// changed the rules meanwhile, it returns the time of that and false, and the
// simulation must decide afresh what is next.
func (g *Gate) Admit(next sched.Time) (now sched.Time, proceed bool) {
	if !g.needsCheck.Load() {
		g.now = next
		return next, true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running = false
	g.changed.Broadcast()
	g.next = next
	for !g.released && (g.waiters > 0 || !g.rulesChanged && !g.due()) {
		g.wait()
	}
	if proceed = !g.rulesChanged; proceed {
		g.now = next
	}
	g.running, g.rulesChanged = true, false
	g.needsCheck.Store(g.pace != unpaced)
	// This follows the store above, which could overwrite a feed's own store.
	if slices.ContainsFunc(g.feeds, (*simFeed).behind) {
		g.needsCheck.Store(true)
	}
	return g.now, proceed
}

// due reports whether nothing holds the next step back.
func (g *Gate) due() bool {
	return g.delay() == 0 && !slices.ContainsFunc(g.feeds, (*simFeed).behind)
}

func (g *Gate) wait() {
	g.holding = true
	if delay := g.delay(); delay > 0 && delay != forever {
		defer time.AfterFunc(delay, g.recheck).Stop()
	}
	g.changed.Wait()
	g.holding, g.held = false, true
}

// recheck wakes Admit to test its condition again.
func (g *Gate) recheck() { g.set(func() {}) }

func (g *Gate) set(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	g.needsCheck.Store(true)
	g.changed.Broadcast()
}

// Held reports whether the gate has kept the run waiting since the last call.
func (g *Gate) Held() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	held := g.held || g.holding
	g.held = false
	return held
}

// Release stops holding an abandoned run, so that it can end.
func (g *Gate) Release() { g.set(func() { g.released = true }) }

// Finish gives the fabric to the viewers for good, and ends their feeds.
func (g *Gate) Finish(now sched.Time) {
	g.set(func() {
		g.running, g.finished, g.now, g.next = false, true, now, now
		g.endFeeds()
	})
}

// Close makes every later call fail. A run that is stuck never reaches Finish.
func (g *Gate) Close() {
	g.set(func() {
		g.isClosed, g.released = true, true
		g.endFeeds()
	})
}

func (g *Gate) endFeeds() {
	for _, f := range g.feeds {
		f.end()
	}
}

// betweenSteps runs job while the simulation is stopped between two steps.
func (g *Gate) betweenSteps(job func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiters++
	g.needsCheck.Store(true)
	for g.running && !g.isClosed {
		g.changed.Wait()
	}
	g.waiters--
	defer g.changed.Broadcast()
	if g.isClosed {
		return errOver
	}
	g.advanceClock()
	return job()
}

// AddRule starts a rule at the present virtual time.
func (g *Gate) AddRule(rule faults.Rule) (name string, err error) {
	err = g.changeRules(func() (err error) {
		name, err = g.fabric.AddRule(g.now, rule)
		return err
	})
	return name, err
}

// RemoveRule ends a rule at the present virtual time.
func (g *Gate) RemoveRule(name string) error {
	return g.changeRules(func() error { return g.fabric.RemoveRule(g.now, name) })
}

func (g *Gate) changeRules(change func() error) error {
	return g.betweenSteps(func() error {
		if g.finished {
			return errOver
		}
		g.rulesChanged = true
		return change()
	})
}
