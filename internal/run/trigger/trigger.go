// Package trigger matches the lines that nodes log against the "when" and "until" of a run's rules.
// Both drivers use it, and pass the signals that it returns to the fabric.
package trigger

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vianet/vianet/faults"
)

// A Set follows the triggers of one run. Call Line for each line, and Begin once, when the rules
// begin. A Set is not safe for concurrent use.
type Set struct {
	watches []*watch
	begun   bool
}

// A watch is one rule, and the trigger that it waits for at present.
type watch struct {
	rule    faults.Rule
	until   bool
	pattern *regexp.Regexp // nil once the rule waits for nothing more
	nodes   []string
	// latest is the last node that met the When before the rules began.
	latest string
}

// New follows the rules that have triggers. It gives rules the names that the fabric will.
func New(rules []faults.Rule) *Set {
	s := &Set{}
	if !slices.ContainsFunc(rules, faults.Rule.Triggered) {
		return s
	}
	rules = slices.Clone(rules)
	faults.NameRules(rules)
	for _, rule := range rules {
		if !rule.Triggered() {
			continue
		}
		w := &watch{rule: rule, until: rule.When == nil}
		if w.until {
			w.await(rule.Until)
		} else {
			w.await(rule.When)
		}
		s.watches = append(s.watches, w)
	}
	return s
}

// Begin returns a signal for each rule whose When has been met already, by the node that met it last.
func (s *Set) Begin() (signals []faults.Signal) {
	s.begun = true
	for _, w := range s.watches {
		if w.latest != "" {
			signals = append(signals, w.fire(w.latest))
		}
	}
	return signals
}

// Line returns the signals that a line causes, or several lines that a Go program logs at once.
// Before Begin there are none, and no line counts for an Until.
func (s *Set) Line(node, text string) (signals []faults.Signal) {
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		for _, w := range s.watches {
			switch {
			case !w.matches(node, line):
			case s.begun:
				signals = append(signals, w.fire(node))
			case !w.until:
				w.latest = node
			}
		}
	}
	return signals
}

func (w *watch) await(t *faults.Trigger) {
	w.pattern = nil
	if t != nil {
		w.pattern, _ = regexp.Compile(t.Output) // the fabric refuses a rule with a bad pattern
		w.nodes = t.Node
	}
}

func (w *watch) matches(node, line string) bool {
	return w.pattern != nil && (len(w.nodes) == 0 || slices.Contains(w.nodes, node)) && w.pattern.MatchString(line)
}

func (w *watch) fire(node string) faults.Signal {
	signal := faults.Signal{Rule: w.rule.Name, Node: node, Until: w.until}
	if w.until {
		w.await(nil)
	} else {
		w.until = true
		w.await(w.rule.ForNode(node).Until)
	}
	return signal
}
