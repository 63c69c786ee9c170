package sim

import (
	"slices"

	"github.com/vianet/vianet/faults"
)

// enforceHalts crashes, pauses, restarts and resumes the nodes that are due.
func (s *simulation) enforceHalts() {
	for _, change := range s.fabric.Changes(s.now) {
		s.note(s.now, uint64(change.Node)<<8|uint64(change.To))
		m := s.machines[change.Node]
		if m.finished {
			continue
		}
		if change.To.Down() {
			s.kill(m)
		}
		if m.dead {
			m.returns = change.To != faults.Dead
			s.barrier.Crash(m.index, !m.returns)
			s.checkBarrier()
		}
		if m.dead && !change.To.Down() {
			m = s.boot(m.index, m.restarts+1, m.stored)
		}
		s.setPaused(m, change.To == faults.Paused)
	}
	s.haltAt = s.fabric.NextHalt(s.now)
}

// kill ends a machine's tasks. Their deferred calls run, as Go has no other way
// to end a goroutine, but reach nothing outside the machine.
func (s *simulation) kill(m *machine) {
	m.dead = true
	for _, port := range m.ports {
		s.fabric.ClosePort(m.index, port)
	}
	m.ports = nil
	for _, t := range slices.Clone(s.tasks) {
		if t.machine == m {
			s.remove(t)
			s.end(t)
		}
	}
}

func (s *simulation) setPaused(m *machine, paused bool) {
	if m.paused = paused; paused {
		return
	}
	for _, t := range s.tasks {
		if t.machine == m && t.overdue {
			t.overdue = false
			s.agenda.Set(&t.timer, s.now, t.rank())
		}
	}
}

// halting reports whether the end of a crash or a pause may be what the tasks wait for.
func (s *simulation) halting() bool {
	return slices.ContainsFunc(s.machines, func(m *machine) bool { return m.returns }) ||
		slices.ContainsFunc(s.tasks, func(t *task) bool { return t.overdue })
}
