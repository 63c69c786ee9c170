package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sched"
)

// maxWaits is how many different waits a report lists.
const maxWaits = 12

// checkProgress fails the run if there is no point in moving the clock on to next.
func (s *simulation) checkProgress(next sched.Time) *node.Failure {
	limit := sched.Time(0).Add(s.config.Timeout)
	if next > limit && next != sched.Never {
		s.now = limit // the wait until then counts towards a deadlock
	}
	idle := s.timed == 0 && (next == sched.Never || s.staysIdle(limit)) && !s.awaitsHaltEnd()
	if idle {
		s.idle.stalledAt = s.now
	}
	switch {
	case idle && (next == sched.Never || s.isStable(limit)), next > limit && s.idle.stalledAt > s.idle.since:
		return &node.Failure{Kind: node.Deadlock, Detail: s.describeWaits()}
	case next > limit:
		s.now = limit
		return &node.Failure{Kind: node.Timeout, Detail: fmt.Sprintf("not finished after %v: %s", s.config.Timeout, s.describeWaits())}
	}
	return nil
}

// staysIdle reports whether connections have only exchanged keepalives for idlePeriod, and no rule will do
// anything new to them before limit.
func (s *simulation) staysIdle(limit sched.Time) bool {
	since := s.now.Add(-idlePeriod)
	return s.idle.since <= since && !s.draining && !s.fabric.Busy() && !s.idle.unanswered(s.now) &&
		s.fabric.NextRuleChange(s.idle.since, since) > limit
}

// isStable reports whether an idle run can be failed as a deadlock at once. While rules start and stop or drop
// keepalives, a connection may yet break and wake a task, so the run goes on to its timeout.
func (s *simulation) isStable(limit sched.Time) bool {
	since := s.now.Add(-idlePeriod)
	return s.idle.probedAt <= since && s.fabric.NextRuleChange(since, since) > limit
}

// describeWaits says who waits for what. The tasks of a node that wait for the
// same thing make one entry.
func (s *simulation) describeWaits() string {
	waiting := slices.DeleteFunc(slices.Clone(s.tasks), func(t *task) bool { return t.reason == sched.Upkeep })
	slices.SortFunc(waiting, func(a, b *task) int {
		return cmp.Or(cmp.Compare(a.machine.index, b.machine.index), cmp.Compare(a.reason, b.reason), cmp.Compare(a.name, b.name))
	})
	var entries []string
	for len(waiting) > 0 && len(entries) < maxWaits {
		first, alike := waiting[0], 1
		for alike < len(waiting) && waiting[alike].machine == first.machine && waiting[alike].reason == first.reason {
			alike++
		}
		who := first.name + " waits"
		if alike > 1 {
			who = fmt.Sprintf("%s and %d more wait", first.name, alike-1)
		}
		where, what := first.machine.name, cmp.Or(first.reason, "its first turn")
		if first.machine.paused {
			where += ", which is paused"
		}
		entries = append(entries, fmt.Sprintf("on %s, %s for %s", where, who, what))
		waiting = waiting[alike:]
	}
	if len(waiting) > 0 {
		entries = append(entries, fmt.Sprintf("%d more tasks wait", len(waiting)))
	}
	for _, m := range s.machines {
		if m.dead && len(entries) < 2*maxWaits {
			entries = append(entries, m.name+" is down")
		}
	}
	return strings.Join(entries, "; ")
}
