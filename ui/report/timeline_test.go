package report

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

func TestMain(m *testing.M) {
	cluster.Init()
	m.Run()
}

// failover is a run of three seconds in which two nodes log a heartbeat every millisecond, and the rule is in force for the second.
func failover(rule faults.Rule) scenarios.CaseResult {
	run := scenarios.CaseResult{Outcome: scenarios.Pass, Elapsed: 3 * time.Second, Rules: []faults.Status{{Name: "split", Rule: rule}}}
	rare := map[int]trace.Event{
		10:   {Node: "n1", Kind: trace.Log, Text: "reading the settings"},
		1000: {Kind: trace.RuleStart, Rule: "split", Text: "split starts"},
		1600: {Node: "n2", Kind: trace.Log, Text: "Taking over from 10.77.0.1"},
		2000: {Kind: trace.RuleEnd, Rule: "split", Text: "split ends"},
		2400: {Node: "n1", Kind: trace.Log, Text: "discarding <b>data</b>"},
		2999: {Node: "n3", Kind: trace.Failure, Text: "lost writes"},
	}
	for ms := range 3000 {
		e, found := rare[ms]
		if !found {
			e = trace.Event{Node: fmt.Sprint("n", 1+ms%2), Kind: trace.Log, Text: fmt.Sprint("heartbeat ", ms)}
		}
		e.At = time.Duration(ms) * time.Millisecond
		run.Timeline = append(run.Timeline, e)
	}
	return run
}

func timelineOf(t *testing.T, nodes int, run scenarios.CaseResult, room int) *timeline {
	built, err := topology.Build(topology.Config{Nodes: topology.Numbered(nodes)}, topology.LinkSettings{})
	testenv.Must(t, err)
	return newTimeline(built.Hosts, run, room)
}

func TestAnOutageSaysWhoWasCutFromWhom(t *testing.T) {
	n1, n2, n3 := []string{"n1"}, []string{"n2"}, []string{"n3"}
	for want, rule := range map[string]faults.Rule{
		"n3 cut off from n1 and n2 [n3|n1 and n2] n1:cut off from n3 n2:cut off from n3 n3:cut off from n1 and n2": {Isolate: n3},
		"n2 cut off from n1 and n3 [n2|n1 and n3] n1:cut off from n2 n2:cut off from n1 and n3 n3:cut off from n2": {Isolate: []string{faults.NodeVariable}},
		"n1 cut off from n2 [n1|n2] n1:cut off from n2 n2:cut off from n1":                                         {Partition: [][]string{n1, n2}},
		"n1 cut off from n3 [n1|n3] n1:cut off from n3 n3:cut off from n1":                                         {Between: []string{"n1", "n3"}, Drop: true},
		"Frames from n1 to n2 lost [n1|n2] n1:cannot send to n2 n2:cannot hear n1":                                 {From: n1, To: n2, Drop: true},
		"Rule split in force [] n1:split":                                                                          {From: n1, Match: faults.Match{Every: 2}, Drop: true},
		"n2 crashed [] n2:crashed":                                                                                 {Crash: n2},
	} {
		run := failover(rule)
		run.Rules[0].When = &faults.Firing{Node: "n2"}
		drawn := timelineOf(t, 3, run, logBytes)
		o := drawn.Outages[0]
		got := fmt.Sprintf("%s [%s]", o.What, strings.Join(o.Sides, "|"))
		for _, l := range drawn.Lanes {
			for _, b := range l.Bands {
				got += " " + l.Node + ":" + b.Label
				if percent(b.X) != "33.33" || percent(b.Width) != "33.33" {
					t.Errorf("%s: the band is at %+v", want, b)
				}
			}
		}
		if got != want || o.When() != "from 1s to 2s" {
			t.Errorf("drawn %q %s, want %q", got, o.When(), want)
		}
	}
}

func TestOfManyNodesTheAffectedHaveLanes(t *testing.T) {
	drawn := timelineOf(t, 100, failover(faults.Rule{Isolate: []string{"n77"}}), logBytes)
	if len(drawn.Lanes) != maxLanes || drawn.Lanes[maxLanes-1].Node != "n77" || drawn.MoreLanes != 100-maxLanes {
		t.Errorf("%d lanes end with %s", len(drawn.Lanes), drawn.Lanes[len(drawn.Lanes)-1].Node)
	}
}

func TestAFloodOfNewLinesHidesNoOtherNodesLine(t *testing.T) {
	run := failover(faults.Rule{Isolate: []string{"n1"}})
	for i, e := range run.Timeline {
		if e.Node == "n1" {
			run.Timeline[i].Text = strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(i))
		}
	}
	drawn := timelineOf(t, 3, run, 10_000)
	counted := 0
	for _, r := range drawn.Rows {
		counted += max(r.Count, 1)
	}
	found := slices.ContainsFunc(drawn.Rows, func(r row) bool { return r.Key && r.Parts[0] == part{"Taking over from 10.77.0.1", "n1"} })
	if !found || len(drawn.Rows) > 4*maxNovel || counted != len(run.Timeline) {
		t.Errorf("%d rows stand for %d events, and have the rare line: %v", len(drawn.Rows), counted, found)
	}
}

func TestOnlyADateAndTimeAreAStamp(t *testing.T) {
	for line, want := range map[string]string{
		"17:X 04 Jan 2027 15:51:46.123 # up": "17:X 04 Jan 2027 15:51:46.123 ",
		"2027-01-04T15:51:46.123Z [INFO] up": "2027-01-04T15:51:46.123Z ",
		"backup failed at 12:00:00 today":    "",
	} {
		if r := newRows(trace.Events{{Text: line}}, nil)[0]; r.Stamp != want || r.Stamp+r.message() != line {
			t.Errorf("%q is split into %q and %q", line, r.Stamp, r.message())
		}
	}
}

func TestNewsThatSpreadsStandsOut(t *testing.T) {
	run := failover(faults.Rule{Isolate: []string{"n1"}})
	for ms, text := range map[int]string{
		20: "hello 10.77.0.3", 1100: "hello 10.77.0.3", 1101: "hello 10.77.0.3", 1700: "10.77.0.2 leads", 1701: "10.77.0.2 leads",
	} {
		run.Timeline[ms].Text = text
	}
	var got []string
	for _, r := range timelineOf(t, 3, run, logBytes).Rows {
		if r.Shared {
			got = append(got, r.Node+": "+r.Text)
		}
	}
	if want := []string{"n1: 10.77.0.2 leads", "n2: 10.77.0.2 leads"}; !slices.Equal(got, want) {
		t.Errorf("%q stand out, want %q", got, want)
	}
}

func TestATriggeredRuleIsDrawnAsItFired(t *testing.T) {
	rule := faults.Rule{When: &faults.Trigger{Output: "leads"}, Isolate: []string{faults.NodeVariable}}
	run := failover(rule)
	run.Rules = []faults.Status{{Name: "split", Rule: rule, When: &faults.Firing{Node: "n2", At: time.Second}}, {Name: "never", Rule: rule}}
	s := &scenarios.Scenario{Cases: []scenarios.Case{{Topology: topology.Config{Nodes: topology.Numbered(3)}}}}
	if page := render(t, s, scenarios.Result{Cases: []scenarios.CaseResult{run}}); !strings.Contains(page, ">Isolated: n2<") {
		t.Error("the topology does not mark n2 alone")
	}
}

// A step sets a control to a value, or else clicks at the right end of an element.
type step struct{ Select, Value string }

// A reading is what testdata/filters.js sees when the page opens, and after each step.
type reading struct {
	Rows     [][]string
	Statuses []string
	Chosen   string
	OpenedMs float64
}

func read(t *testing.T, page string, steps ...step) (seen reading) {
	list, err := json.Marshal(steps)
	testenv.Must(t, err)
	probe(t, page, "testdata/filters.js", fmt.Sprintf("const steps = %s;", list), &seen)
	return seen
}

func TestFiltersInChromium(t *testing.T) {
	s := &scenarios.Scenario{Cases: []scenarios.Case{{Topology: topology.Config{Nodes: topology.Numbered(3)}}}}
	page := render(t, s, scenarios.Result{Cases: []scenarios.CaseResult{failover(faults.Rule{Isolate: []string{"n1"}})}})
	const search, node, lines = "[name=search]", "[name=node]", "[name=lines]"
	seen := read(t, page,
		step{node, "n2"}, step{search, "BEAT 299"}, step{node, ""}, step{search, "<b>"}, step{search, ".*"}, step{search, ""},
		step{lines, "all"}, step{Select: ".later"}, step{Select: "[data-node=n3] .track"}, step{Select: ".earlier"})

	key := "heartbeat 998, heartbeat 999, split starts, heartbeat 1001, heartbeat 1002, Taking over from 10.77.0.1, " +
		"split ends, heartbeat 2001, heartbeat 2002, discarding <b>data</b>, lost writes"
	for i, want := range map[int]string{
		0: key,
		1: "heartbeat 999, split starts, heartbeat 1001, Taking over from 10.77.0.1, split ends, heartbeat 2001",
		2: "heartbeat 299, heartbeat 2991, heartbeat 2993, heartbeat 2995, heartbeat 2997",
		4: "discarding <b>data</b>",
		5: "",
		6: key,
	} {
		if got := strings.Join(seen.Rows[i], ", "); got != want {
			t.Errorf("after %d steps the rows are %q, want %q", i, got, want)
		}
	}
	for i, want := range map[int]int{3: 10, 7: 500, 8: 1000, 9: 251, 10: 751} {
		if len(seen.Rows[i]) != want {
			t.Errorf("after %d steps there are %d rows, want %d", i, len(seen.Rows[i]), want)
		}
	}
	if seen.Statuses[0] != "11 of 3,000 lines" || seen.Chosen != "lost writes" {
		t.Errorf("the counts are %q, and a click on a lane chose %q", seen.Statuses, seen.Chosen)
	}
}

// With -v, this gives the time that the page takes to open.
func TestTheReportOfAMillionLinesIsSmallAndSearchable(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("set VIANET_THOROUGH=1")
	}
	testenv.Live(t)
	s, err := scenarios.Load("testdata/chatty.yaml", scenarios.Overrides{})
	testenv.Must(t, err)
	result, err := s.Run(context.Background(), scenarios.Options{Live: true, Trace: trace.Excerpt})
	testenv.Must(t, err)
	logged := 0
	for _, e := range result.Cases[0].Timeline {
		logged += max(e.Count, 1)
	}
	page := render(t, s, result)
	seen := read(t, page, step{"[name=search]", "request 250000 "})
	t.Logf("%d events make a page of %d bytes, which opens in %.0f ms", logged, len(page), seen.OpenedMs)
	if logged < 1_000_000 || len(page) > 8<<20 {
		t.Error("want a million events, in 8 MiB at most")
	}
	if found := strings.Join(seen.Rows[1], "\n"); !strings.Contains(found, "request 250000 ") || !strings.Contains(page, "has no room for") {
		t.Errorf("a search for the last line finds:\n%s", found)
	}
}
