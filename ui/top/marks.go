package top

import (
	"slices"
	"strings"

	"github.com/vianet/vianet/faults"
)

// markedRules bounds the work on a recording, which may have a rule for each of many thousand frames.
const markedRules = 200

// mark records a rule's action for the FAULTS column of each node and link that the rule names.
func (s *stats) mark(rule *faults.Rule) {
	var keys [][2]string
	for _, name := range slices.Concat(rule.From, rule.To, rule.Between, rule.Crash, rule.Pause, smallest(rule.Partition)) {
		keys = append(keys, [2]string{name})
	}
	for _, ends := range [][]string{rule.Link, rule.Down} {
		if len(ends) == 2 {
			keys = append(keys, linkKey(ends[0], ends[1]))
		}
	}
	if len(keys) == 0 {
		return
	}
	action := rule.Action()
	for _, key := range keys {
		if !slices.Contains(s.marks[key], action) {
			s.marks[key] = append(s.marks[key], action)
		}
	}
}

// smallest returns a partition's smallest group, which is the one shown as cut off.
func smallest(groups [][]string) []string {
	if len(groups) == 0 {
		return nil
	}
	return slices.MinFunc(groups, func(a, b []string) int { return len(a) - len(b) })
}

func linkKey(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

func (s *stats) marked(key [2]string) string { return strings.Join(s.marks[key], " ") }
