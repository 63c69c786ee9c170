package report

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/vianet/vianet/trace"
)

const (
	// A log this short is shown whole.
	shortLog = 30
	// Landmarks divide a run into phases. This many count from each end.
	edgeLandmarks = 10
	// Besides those landmarks, this many rows are chosen for being new,
	maxNovel = 120
	// and this many for being the failing node's last.
	lastLines = 5
	// A pattern that is logged more often than this is routine.
	routine = 4
)

type source struct{ node, command string }

// A pattern is what a source's similar lines have in common.
type pattern struct {
	source
	words string
}

// pattern leaves out the words with digits, such as times and counters, but keeps the nodes that the row names by address.
func (r row) pattern() pattern {
	words := slices.DeleteFunc(strings.Fields(r.summary()), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	for _, p := range r.Parts {
		words = append(words, p.Node)
	}
	return pattern{source{r.Node, r.Command}, strings.Join(words, " ")}
}

// markKeyRows chooses the rows that are most likely to explain a run, with no knowledge of its programs.
func markKeyRows(rows []row) {
	if len(rows) <= shortLog {
		for i := range rows {
			rows[i].Key = true
		}
		return
	}
	var landmarks []int
	for i, r := range rows {
		if r.Kind.Landmark() {
			landmarks = append(landmarks, i)
		}
	}
	if len(landmarks) > 2*edgeLandmarks {
		landmarks = slices.Delete(landmarks, edgeLandmarks, len(landmarks)-edgeLandmarks)
	}
	firstFault := 0
	if len(landmarks) > 0 && rows[landmarks[0]].Kind != trace.Failure {
		firstFault = landmarks[0]
		markLastLines(rows[:firstFault], 1, func(row) bool { return true })
	}
	for _, i := range landmarks {
		rows[i].Key = true
		if rows[i].Kind == trace.Failure {
			markLastLines(rows[:i], lastLines, func(r row) bool { return r.Node == rows[i].Node })
		}
	}
	markNovelRows(rows, landmarks, firstFault)
	markSharedRows(rows, firstFault)
}

// markSharedRows finds the news that spread through the cluster, such as who has failed or who now leads.
func markSharedRows(rows []row, firstFault int) {
	old, loggers := map[string]bool{}, map[string][]int{}
	for i, r := range rows {
		if r.Kind != trace.Log || len(r.Parts) == 1 {
			continue
		}
		switch words := r.pattern().words; {
		case i < firstFault:
			old[words] = true
		case r.Key && !old[words]:
			loggers[words] = append(loggers[words], i)
		}
	}
	for _, same := range loggers {
		shared := slices.ContainsFunc(same, func(i int) bool { return rows[i].Node != rows[same[0]].Node })
		for _, i := range same {
			rows[i].Shared = shared
		}
	}
}

// markLastLines marks the last few lines of each node, among those that are wanted.
func markLastLines(rows []row, few int, wanted func(row) bool) {
	marked := map[string]int{}
	for i := len(rows) - 1; i >= 0 && len(marked) < maxLanes; i-- {
		if r := &rows[i]; r.Kind == trace.Log && marked[r.Node] < few && wanted(*r) {
			r.Key = true
			marked[r.Node]++
		}
	}
}

// markNovelRows marks the first row of each pattern in each phase, from the first fault on. If there are too many, routine
// patterns that an earlier phase had give way, and the sources and phases take turns, so that none crowds out the rest.
func markNovelRows(rows []row, landmarks []int, firstFault int) {
	type candidate struct{ index, turn, penalty int }
	patterns, counts := make([]pattern, len(rows)), map[pattern]int{}
	for i, r := range rows {
		patterns[i] = r.pattern()
		counts[patterns[i]]++
	}
	var candidates []candidate
	phase, turns, firsts := 0, map[source]int{}, map[pattern]int{}
	for i, p := range patterns {
		if slices.Contains(landmarks, i) {
			phase, turns = i, map[source]int{}
			continue
		}
		first, seen := firsts[p]
		if seen && first >= phase {
			rows[first].Similar++
			continue
		}
		firsts[p] = i
		if i < firstFault || rows[i].Kind == trace.Cut {
			continue
		}
		c := candidate{index: i, turn: turns[p.source]}
		if seen && counts[p] > routine {
			c.penalty = 1
		}
		turns[p.source]++
		candidates = append(candidates, c)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(a.penalty-b.penalty, a.turn-b.turn) })
	for _, c := range candidates[:min(len(candidates), maxNovel)] {
		rows[c.index].Key = true
	}
}
