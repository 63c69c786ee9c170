package fabric

import (
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/sched"
)

// AddRule starts a rule whose times count from now, and returns its name.
func (f *Fabric) AddRule(now sched.Time, rule faults.Rule) (string, error) {
	f.beforeRuleChange(now)
	f.routes.until = f.now
	return f.engine.Add(f.now, rule)
}

// Signal starts or ends a rule that has a trigger.
func (f *Fabric) Signal(now sched.Time, signal faults.Signal) error {
	f.beforeRuleChange(now)
	f.routes.until = f.now
	return f.engine.Signal(f.now, signal)
}

// RemoveRule ends a rule, and releases the frames that it holds, in order.
func (f *Fabric) RemoveRule(now sched.Time, name string) error {
	f.beforeRuleChange(now)
	if err := f.engine.Remove(name); err != nil {
		return err
	}
	f.releaseRemoved()
	return nil
}

// RemoveRules is RemoveRule for many at once, and passes over those that are not there.
func (f *Fabric) RemoveRules(now sched.Time, names []string) {
	f.beforeRuleChange(now)
	f.engine.RemoveAll(names)
	f.releaseRemoved()
}

// ClearRules removes every rule.
func (f *Fabric) ClearRules(now sched.Time) {
	f.beforeRuleChange(now)
	f.engine.Clear()
	f.releaseRemoved()
}

// beforeRuleChange does and logs all that was due under the rules as they are.
func (f *Fabric) beforeRuleChange(now sched.Time) {
	f.Advance(now)
	if f.events != nil {
		f.logTransitions(f.now)
		f.events.due = 0
	}
}

// Rules returns the rules in force, in order, with their counters.
func (f *Fabric) Rules(now sched.Time) []faults.Status { return f.engine.Rules(now) }

// RuleNamesARP reports whether any rule, active or not, has "proto: arp".
func (f *Fabric) RuleNamesARP() bool { return f.engine.NamesARP() }

// NextRuleChange is the NextChange of the rules in force.
func (f *Fabric) NextRuleChange(from, now sched.Time) sched.Time {
	return f.engine.NextChange(from, now)
}

// MarkMissingConns sets NoConn on each rule that names a connection which this run has not had.
func (f *Fabric) MarkMissingConns(statuses []faults.Status) {
	f.flows.MarkMissingConns(f.topology, statuses)
}
