package sim

import (
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/sched"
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
			m.willRestart = change.To != faults.Dead
			s.barrier.Crash(m.index, !m.willRestart)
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
	m.paused = paused
	if paused {
		return
	}
	for _, t := range s.tasks {
		if t.machine == m && t.overdue {
			t.overdue = false
			s.runQueue.Set(&t.timer, s.now, t.rank())
		}
	}
}

// awaitsHaltEnd reports whether a restart or the end of a pause may yet let a task run.
func (s *simulation) awaitsHaltEnd() bool {
	// A restart that waits for a logged line has no time, and cannot come while every task waits.
	return s.haltAt != sched.Never && slices.ContainsFunc(s.machines, func(m *machine) bool { return m.willRestart }) ||
		slices.ContainsFunc(s.tasks, func(t *task) bool { return t.overdue })
}
