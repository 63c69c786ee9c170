// Package stage is where a simulation meets viewers that live in real time. It
// holds the run between two steps: to pace it, to wait for a viewer, or while a
// viewer reads it or changes its rules. Only a change of rules bears on the run.
package stage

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

// A Stage is a watch.Network and a watch.Pacer. Its simulation calls Start,
// Admit before each step, then Finish, and Close when the viewers have done.
type Stage struct {
	fabric *fabric.Fabric
	layout *topology.Topology
	seed   uint64

	// attention is clear while Admit has nothing to do.
	attention atomic.Bool
	// now is the virtual time that viewers see. It belongs to whoever has the fabric.
	now sched.Time

	mu      sync.Mutex
	changed sync.Cond
	// running is set while the simulation has the fabric, and visitors counts those who wait for it.
	running  bool
	visitors int
	// holding is set while Admit waits, and held from then until Held is called.
	holding, held bool
	// ruled is set if rules have changed since the last step.
	ruled                        bool
	released, finished, isClosed bool
	feeds                        []*simFeed
	pacer
}

// New returns a stage for a run that has yet to start.
func New(f *fabric.Fabric, layout *topology.Topology, seed uint64) *Stage {
	s := &Stage{fabric: f, layout: layout, seed: seed, pacer: pacer{pace: flatOut}}
	s.changed.L = &s.mu
	s.attention.Store(true)
	return s
}

// Start takes the fabric from the viewers, since the simulation reads it to find its first step.
func (s *Stage) Start() { s.set(func() { s.running = true }) }

// Admit returns when the simulation may take a step at next. If a viewer has
// changed the rules meanwhile, it returns the time of that and false, and the
// simulation must decide afresh what is next.
func (s *Stage) Admit(next sched.Time) (now sched.Time, proceed bool) {
	if !s.attention.Load() {
		s.now = next
		return next, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = false
	s.changed.Broadcast()
	s.next = next
	for !s.released && (s.visitors > 0 || !s.ruled && !s.due()) {
		s.wait()
	}
	if proceed = !s.ruled; proceed {
		s.now = next
	}
	s.running, s.ruled = true, false
	s.attention.Store(s.pace != flatOut)
	// After the store, so that no feed's call for attention is lost.
	if slices.ContainsFunc(s.feeds, (*simFeed).behind) {
		s.attention.Store(true)
	}
	return s.now, proceed
}

// due reports whether nothing holds the next step back.
func (s *Stage) due() bool {
	return s.delay() == 0 && !slices.ContainsFunc(s.feeds, (*simFeed).behind)
}

func (s *Stage) wait() {
	s.holding = true
	if delay := s.delay(); delay > 0 && delay != forever {
		defer time.AfterFunc(delay, s.stir).Stop()
	}
	s.changed.Wait()
	s.holding, s.held = false, true
}

// stir has Admit look again.
func (s *Stage) stir() { s.set(func() {}) }

func (s *Stage) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.attention.Store(true)
	s.changed.Broadcast()
}

// Held reports whether the stage has kept the run waiting since the last call.
func (s *Stage) Held() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.held || s.holding
	s.held = false
	return held
}

// Release lets a run that has been given up go on to its end.
func (s *Stage) Release() { s.set(func() { s.released = true }) }

// Finish gives the fabric to the viewers for good, and ends their feeds.
func (s *Stage) Finish(now sched.Time) {
	s.set(func() {
		s.running, s.finished, s.now, s.next = false, true, now, now
		s.endFeeds()
	})
}

// Close makes every later call fail. A run that is stuck never reaches Finish.
func (s *Stage) Close() {
	s.set(func() {
		s.isClosed, s.released = true, true
		s.endFeeds()
	})
}

func (s *Stage) endFeeds() {
	for _, f := range s.feeds {
		f.end()
	}
}

// visit runs job between two steps.
func (s *Stage) visit(job func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visitors++
	s.attention.Store(true)
	for s.running && !s.isClosed {
		s.changed.Wait()
	}
	s.visitors--
	defer s.changed.Broadcast()
	if s.isClosed {
		return errOver
	}
	s.creep()
	return job()
}

// AddRule starts a rule at the present virtual time.
func (s *Stage) AddRule(rule faults.Rule) (name string, err error) {
	err = s.changeRules(func() (err error) {
		name, err = s.fabric.AddRule(s.now, rule)
		return err
	})
	return name, err
}

// RemoveRule ends a rule at the present virtual time.
func (s *Stage) RemoveRule(name string) error {
	return s.changeRules(func() error { return s.fabric.RemoveRule(s.now, name) })
}

func (s *Stage) changeRules(change func() error) error {
	return s.visit(func() error {
		if s.finished {
			return errOver
		}
		s.ruled = true
		return change()
	})
}
