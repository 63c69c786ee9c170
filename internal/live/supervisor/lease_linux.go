package supervisor

import (
	"fmt"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
)

func (s *supervisor) serveLeases(server control.Server) {
	control.OpLease.Handle(server, func(call *control.Call, terms control.Terms) (control.None, error) {
		return control.None{}, s.changeRules(func(f *fabric.Fabric, _ sched.Time) error {
			if s.edits != nil {
				return fmt.Errorf("cluster %q is in use by another run\n  hint: wait for it or stop it; a scenario that names no cluster gets one of its own", s.name)
			}
			s.edits = &ruleEdits{added: map[string]*faults.Edit{}}
			s.leaseNeedsARP = terms.ARP
			f.KeepRules(true)
			f.SetRings(terms.Rings)
			f.Observer().Trace(terms.Trace)
			call.Then = func() {
				control.AwaitHangUp(call.Conn)
				_ = s.changeRules(func(f *fabric.Fabric, now sched.Time) error {
					f.KeepRules(false)
					f.LogEvents(now, false)
					f.SetRings(nil)
					f.Observer().Trace(trace.Off)
					f.RemoveRules(now, terms.Rules)
					s.edits, s.leaseNeedsARP = nil, false
					for _, rule := range terms.Restore {
						_, _ = f.AddRule(now, rule) // it was in force here before
					}
					return nil
				})
			}
			return nil
		})
	})
	s.serveEvents(server)
	control.OpTrace.Handle(server, func(*control.Call, control.None) (t *trace.Trace, err error) {
		err = s.loop.Do(func(f *fabric.Fabric, _ sched.Time) error {
			t = f.Observer().Traced()
			return nil
		})
		return t, err
	})
}
