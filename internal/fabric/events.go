package fabric

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/fabric/flows"
	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
)

// maxWaiting bounds the events that wait for TakeEvents.
const maxWaiting = trace.MaxEvents / 2

// eventLog is the fabric's part of a run's timeline. Nothing in it changes a frame's fate.
type eventLog struct {
	ofRules, ofFrames trace.Events
	// active has the rules that have started and not ended. No other will start or end before due.
	active []*rules.Instance
	due    sched.Time
}

// LogEvents sets whether the fabric keeps events for TakeEvents, and discards those that it has.
func (f *Fabric) LogEvents(now sched.Time, on bool) {
	f.events = nil
	if on {
		f.events = &eventLog{}
		f.engine.ReportFrom(now)
	}
}

// TakeEvents returns the events since the last call, in order. Their times are on the driver's clock.
func (f *Fabric) TakeEvents(now sched.Time) trace.Events {
	l := f.events
	if l == nil {
		return nil
	}
	f.logTransitions(now)
	events := append(l.ofRules, l.ofFrames...)
	l.ofRules, l.ofFrames = nil, nil
	slices.SortStableFunc(events, func(a, b trace.Event) int { return cmp.Compare(a.At, b.At) })
	return events
}

// logTransitions catches up with the rules' clocks, so no driver needs a timer for them.
func (f *Fabric) logTransitions(now sched.Time) {
	l := f.events
	if l == nil || now < l.due {
		return
	}
	var transitions []rules.Transition
	transitions, l.due = f.engine.Transitions(now)
	for _, t := range transitions {
		kind, what := trace.RuleEnd, "ends"
		l.active = slices.DeleteFunc(l.active, func(r *rules.Instance) bool { return r == t.Rule })
		if t.Starts {
			rule := t.Rule.Rule()
			rule.Name, rule.At, rule.When = "", 0, nil
			kind, what, l.active = trace.RuleStart, "starts: "+rule.String(), append(l.active, t.Rule)
		}
		if t.Last {
			what += "; it goes on repeating, which is left out"
		}
		l.ofRules = appendBounded(l.ofRules, ruleEvent(t.At, kind, t.Rule, what))
	}
}

// logRemoved follows the removal of rules.
func (f *Fabric) logRemoved() {
	l := f.events
	if l == nil {
		return
	}
	for _, r := range l.active {
		if r.Removed() {
			l.ofRules = appendBounded(l.ofRules, ruleEvent(f.now, trace.RuleEnd, r, "is removed"))
		}
	}
	l.active = slices.DeleteFunc(l.active, (*rules.Instance).Removed)
}

func ruleEvent(at sched.Time, kind trace.Kind, r *rules.Instance, what string) trace.Event {
	return trace.Event{At: at.Sub(0), Kind: kind, Rule: r.Name(), Text: "rule " + text.Quote(r.Name()) + " " + what}
}

func (f *Fabric) logHalt(now sched.Time, change Change) {
	if f.events == nil {
		return
	}
	f.logTransitions(now)
	log := func(kind trace.Kind, what string) {
		e := trace.Event{At: now.Sub(0), Node: f.topology.Hosts[change.Node].Name, Kind: kind, Rule: change.Rule, Text: what}
		f.events.ofRules = appendBounded(f.events.ofRules, e)
	}
	switch from, to := change.From, change.To; {
	case to.Down() && !from.Down():
		log(trace.Crash, "crashes")
	case from.Down() && !to.Down():
		log(trace.Restart, "restarts")
	case from == faults.Paused && to == faults.Running:
		log(trace.Resume, "resumes")
	}
	if change.To == faults.Paused && change.From != faults.Paused {
		log(trace.Pause, "is paused")
	}
}

// logBreak takes the frame that has broken its connection.
func (f *Fabric) logBreak(p *packet) {
	from, to := f.topology.Hosts[p.Frame.From].Name, f.topology.Hosts[p.Frame.To].Name
	e := trace.Event{At: f.now.Sub(0), Node: from, Kind: trace.Break, Rule: p.Conn.ResetBy, Text: "its VI connection with " + to + " breaks"}
	if p.Frame.Protocol == flows.TCP {
		e.Text = fmt.Sprintf("its TCP connection from port %d to %s:%d is reset", p.Frame.FromPort, to, p.Frame.ToPort)
	}
	if e.Rule != "" {
		e.Text += " by rule " + text.Quote(e.Rule)
	}
	f.events.ofFrames = appendBounded(f.events.ofFrames, e)
}

// logPlaced logs the rules that were placed on a frame. They start and end with it.
func (f *Fabric) logPlaced(v *rules.Verdict) {
	log := func(r *rules.Instance) {
		if r == nil {
			return
		}
		if rule := r.Rule(); rule.Placed() {
			rule.Name = ""
			f.events.ofFrames = appendBounded(f.events.ofFrames, ruleEvent(f.now, trace.RuleStart, r, "fires: "+rule.String()))
		}
	}
	log(v.DroppedBy)
	if v.FlipBit != 0 {
		log(v.CorruptedBy)
	}
	for _, step := range v.Steps {
		if step.Action != rules.Shape {
			log(step.Rule)
		}
	}
}

// appendBounded keeps the first and the latest events, with a Cut between them.
func appendBounded(events trace.Events, e trace.Event) trace.Events {
	if len(events) >= maxWaiting {
		const from, to = maxWaiting / 4, maxWaiting * 3 / 4
		count := 0
		for _, gone := range events[from:to] {
			count += max(gone.Count, 1)
		}
		events = slices.Replace(events, from, to, trace.NewCut(trace.Event{At: events[from].At}, count))
	}
	return append(events, e)
}
