package faults

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/yamldoc"
)

// NodeVariable stands, in a rule that has a When, for the node that logged the line.
const NodeVariable = "$NODE"

// A Trigger selects lines that commands and Go programs log.
type Trigger struct {
	// Output is a regular expression.
	Output string `json:"output" file:"required" help:"a regular expression that the line matches"`
	// Node lists the nodes whose lines count; an empty list is any node.
	Node []string `json:"node,omitzero" file:"nonzero" help:"count only the lines of these nodes: n1, or [n1, n2]"`
}

// A Firing is a logged line that met a rule's When or Until.
type Firing struct {
	Node string `json:"node"`
	// At is when the rule was told of the line, since the rules began.
	At time.Duration `json:"at_ns"`
}

// A Signal tells a rule that a node has logged a line which meets its When, or else its Until.
type Signal struct {
	Rule, Node string
	Until      bool
}

// Triggered reports whether a logged line starts or ends the rule.
func (r Rule) Triggered() bool { return r.When != nil || r.Until != nil }

// ForNode returns the rule with node in place of NodeVariable.
func (r Rule) ForNode(node string) Rule {
	name := func(given string) string {
		if given == NodeVariable {
			return node
		}
		return given
	}
	r.Partition = slices.Clone(r.Partition)
	if r.Until != nil {
		r.Until = &Trigger{Output: strings.ReplaceAll(r.Until.Output, NodeVariable, regexp.QuoteMeta(node)), Node: r.Until.Node}
	}
	for _, list := range r.nodeLists() {
		*list = slices.Clone(*list)
		for i, given := range *list {
			(*list)[i] = name(given)
		}
	}
	r.Match.Opener = name(r.Match.Opener)
	return r
}

// nodeLists returns the lists in which NodeVariable may stand.
func (r *Rule) nodeLists() []*[]string {
	lists := []*[]string{&r.From, &r.To, &r.Between, &r.Link, &r.Isolate, &r.Down, &r.Crash, &r.Pause}
	for i := range r.Partition {
		lists = append(lists, &r.Partition[i])
	}
	if r.Until != nil {
		lists = append(lists, &r.Until.Node)
	}
	return lists
}

func (r *Rule) usesVariable() bool {
	return r.Match.Opener == NodeVariable || r.Until != nil && strings.Contains(r.Until.Output, NodeVariable) ||
		slices.ContainsFunc(r.nodeLists(), func(list *[]string) bool { return slices.Contains(*list, NodeVariable) })
}

// AsFired returns a rule with no triggers that acts on the same nodes and at the same times as this one
// did. It reports false if the rule's When never fired, or its Until fired before the rule could start.
func (s Status) AsFired() (rule Rule, started bool) {
	rule = s.Rule
	if rule.When != nil && s.When == nil {
		return rule, false
	}
	if s.When != nil {
		rule = rule.ForNode(s.When.Node)
		rule.At += s.When.At
	}
	rule.When, rule.Until = nil, nil
	if s.Until == nil {
		return rule, true
	}
	left := s.Until.At - rule.At
	if left > 0 && rule.Period == 0 {
		rule.For = min(cmp.Or(rule.For, left), left)
	}
	return rule, left > 0
}

func (r *Rule) validateTriggers() error {
	switch {
	case r.When == nil && r.usesVariable():
		return yamldoc.Errorf("", NodeVariable+` means nothing without "when"`).
			Hintf("add when: {output: ...}, and " + NodeVariable + " is the node that logs the line")
	case r.When != nil && (strings.Contains(r.When.Output, NodeVariable) || slices.Contains(r.When.Node, NodeVariable)):
		return yamldoc.Errorf("when", `"when" cannot use `+NodeVariable+", since its line decides which node that is").
			Hintf(`use it in the rule's other keys, or in "until"`)
	}
	return cmp.Or(yamldoc.Under("when", r.When.validate()), yamldoc.Under("until", r.Until.validate()))
}

func (t *Trigger) validate() error {
	if t == nil {
		return nil
	}
	if t.Output == "" {
		return yamldoc.Errorf("output", "the pattern is empty").Hintf(`give a part of the line, or "^" for any line`)
	}
	if _, err := regexp.Compile(t.Output); err != nil {
		return yamldoc.Errorf("output", "%v", err).Hintf(`the syntax is Go's; put \ before a character that should stand for itself`)
	}
	return nil
}
