package supervisor

import (
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/sched"
)

// ruleEdits notes the rules that are added and removed while a run has the lease,
// for the run's result and recording. A nil *ruleEdits notes nothing. Like the
// fabric, it belongs to the loop.
type ruleEdits struct {
	added   map[string]*faults.Edit
	removed []faults.Status
}

// editBy describes an edit. Only a client inside the cluster has a PID here.
func editBy(call *control.Call, f *fabric.Fabric, now sched.Time) *faults.Edit {
	return &faults.Edit{At: now.Sub(f.Observer().Origin()), ByWorkload: call.PID != 0}
}

// begin forgets the edits of the start-up phase. Rules that it left in force count as added at time 0.
func (e *ruleEdits) begin(own []faults.Rule) {
	if e == nil {
		return
	}
	e.removed = nil
	for _, edit := range e.added {
		edit.At = 0
	}
	for _, rule := range own {
		delete(e.added, rule.Name)
	}
}

func (e *ruleEdits) remove(rules []faults.Status, edit *faults.Edit) {
	if e == nil {
		return
	}
	for _, rule := range rules {
		rule.State, rule.Added, rule.Removed = faults.Ended, e.added[rule.Name], edit
		delete(e.added, rule.Name)
		e.removed = append(e.removed, rule)
	}
}

// annotate marks the rules that were added and, if asked, appends those that were removed.
func (e *ruleEdits) annotate(rules []faults.Status, withRemoved bool) []faults.Status {
	if e == nil {
		return rules
	}
	for i, rule := range rules {
		if edit := e.added[rule.Name]; edit != nil {
			rules[i].Added = new(*edit)
		}
	}
	if withRemoved {
		rules = append(rules, e.removed...)
	}
	return rules
}

func (s *supervisor) addRule(call *control.Call, rule faults.Rule) (name string, err error) {
	err = s.changeRules(func(f *fabric.Fabric, now sched.Time) (err error) {
		name, err = f.AddRule(now, rule)
		if err == nil && s.edits != nil {
			s.edits.added[name] = editBy(call, f, now)
		}
		return err
	})
	return name, err
}

func (s *supervisor) removeRule(call *control.Call, name string) (control.None, error) {
	return control.None{}, s.changeRules(func(f *fabric.Fabric, now sched.Time) error {
		f.Advance(now)
		named := slices.DeleteFunc(f.Rules(now), func(r faults.Status) bool { return r.Name != name })
		s.edits.remove(named, editBy(call, f, now))
		return f.RemoveRule(now, name)
	})
}

func (s *supervisor) signalRule(_ *control.Call, signal faults.Signal) (control.None, error) {
	return control.None{}, s.changeRules(func(f *fabric.Fabric, now sched.Time) error { return f.Signal(now, signal) })
}

func (s *supervisor) clearRules(call *control.Call, _ control.None) (control.None, error) {
	return control.None{}, s.changeRules(func(f *fabric.Fabric, now sched.Time) error {
		f.Advance(now)
		s.edits.remove(f.Rules(now), editBy(call, f, now))
		f.ClearRules(now)
		return nil
	})
}
