package report

import (
	"bytes"
	"context"
	"fmt"
	"html"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/release"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

func render(t *testing.T, s *scenarios.Scenario, result scenarios.Result) string {
	t.Helper()
	var page bytes.Buffer
	testenv.Must(t, Write(&page, s, result, false))
	return page.String()
}

func run(t *testing.T, source string) (*scenarios.Scenario, scenarios.Result) {
	t.Helper()
	s, err := scenarios.Load(source, scenarios.Overrides{})
	testenv.Must(t, err)
	result, err := s.Run(context.Background(), scenarios.Options{Trace: trace.Excerpt})
	testenv.Must(t, err)
	return s, result
}

func TestThePageSaysWhatWroteIt(t *testing.T) {
	s, result := run(t, "testdata/faults.yaml")
	page, writer := html.UnescapeString(render(t, s, result)), "vianet "+release.Version()
	for _, want := range []string{`name="vianet-report-version" content="1"`, `name="generator" content="` + writer + `"`, "Written by " + writer} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestEveryShapeIsDrawnWhole(t *testing.T) {
	configs := []topology.Config{
		{Nodes: topology.Numbered(2), Links: []topology.Link{{Endpoints: [2]string{"n1", "n2"}}}},
		{Nodes: []topology.Node{{Name: strings.Repeat("a", 63)}, {Name: "b"}}},
	}
	for _, shape := range append(topology.Shapes(), "tree,fanout=10", "leaf-spine,leaves=9") {
		for _, nodes := range []int{1, 2, 3, 7, 24, 65, 250, 1000} {
			if shape != "mesh" || nodes < 1000 { // which is half a million links
				configs = append(configs, topology.Config{Shape: shape, Nodes: topology.Numbered(nodes)})
			}
		}
	}
	for _, config := range configs {
		name := fmt.Sprint(config.Shape, " of ", len(config.Nodes))
		last := config.Nodes[len(config.Nodes)-1].Name
		d, err := newDiagram(config, scenarios.CaseResult{Failure: &node.Failure{Node: last}})
		testenv.Must(t, err)
		if len(d.Shapes) != len(d.boxes) {
			t.Errorf("%s: %d of %d boxes are drawn", name, len(d.Shapes), len(d.boxes))
		}
		for i, b := range d.boxes {
			if inside := b.W > 1 && b.Left() >= 0 && b.Top() >= 0 && b.Left()+b.W <= d.Width && b.Top()+b.H <= d.Height; !inside {
				t.Fatalf("%s: %+v is not within %v by %v", name, b, d.Width, d.Height)
			}
			if b.W >= d.named && slices.ContainsFunc(d.boxes[:i], b.overlaps) {
				t.Errorf("%s: %s covers another", name, d.tiers.Name(topology.Vertex(i)))
			}
		}
		top := d.Shapes[len(d.Shapes)-1]
		if top.Name != last || top.State != failed || top.Text != last && d.Labels[0].Text != last {
			t.Errorf("%s: the failing node is not named and on top: %+v", name, top)
		}
	}
}

func TestAnIsolatedNodeIsMarked(t *testing.T) {
	rules := []faults.Status{{Rule: faults.Rule{Isolate: []string{"n2"}}}}
	d, err := newDiagram(topology.Config{Nodes: topology.Numbered(2)}, scenarios.CaseResult{Rules: rules})
	testenv.Must(t, err)
	if d.vertices[1] != halted || !slices.Equal(d.Key, []keyLine{{halted, "Isolated: n2"}}) {
		t.Errorf("marked %v, with the key %v", d.vertices, d.Key)
	}
}

func TestFaultsAreMarkedWhereTheyFell(t *testing.T) {
	s, result := run(t, "testdata/faults.yaml")
	d, err := newDiagram(s.Cases[0].Topology, result.Cases[0])
	testenv.Must(t, err)
	got := map[string]state{}
	for i, c := range d.tiers.Cables {
		if d.cables[i] != plain {
			got[d.tiers.Name(c.Ends[0])+"-"+d.tiers.Name(c.Ends[1])] = d.cables[i]
		}
	}
	for _, b := range d.Shapes {
		if b.State != plain {
			got[b.Name] = b.State
		}
	}
	want := map[string]state{"n1-s1": lost, "s1-s2": affected, "s3-s4": lost, "n2": failed, "n4": halted}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("marked %v, want %v", got, want)
	}
}

func TestTheChartIsToScale(t *testing.T) {
	const width = 1 << 20 // nanoseconds
	timeline := trace.Histogram{Doublings: 20}
	for step := range 16 { // 2.5gbit for half of the run
		*timeline.At(time.Duration(step) * width) = trace.Bucket{Frames: 1, Bytes: 2.5 * width / 8}
	}
	timeline.At(8 * width).Lost = 3
	c := newChart(timeline, scenarios.CaseResult{Elapsed: 32*width - 1, Rules: []faults.Status{
		{Name: "flap", Rule: faults.Rule{At: 4 * width, For: 8 * width, Period: 24 * width}},
		{Name: "untimed"},
		{Name: "too late", Rule: faults.Rule{At: time.Hour}},
	}})
	if top := c.Rates[len(c.Rates)-1]; top != (tick{0, "3gbit/s"}) || !strings.HasPrefix(c.Outline, "M0 100V16.7H") || !strings.Contains(c.Outline, "V16.7H50.00V100H") {
		t.Errorf("the outline is %s, below %+v", c.Outline, top)
	}
	if !strings.Contains(c.Caption, "Mean 1.25gbit/s, peak 2.5gbit/s") {
		t.Error(c.Caption)
	}
	var got []string
	for _, l := range c.Lanes {
		for _, m := range l.Marks {
			got = append(got, fmt.Sprint(l.Name, " ", m.X, "+", m.Width))
		}
	}
	if want := []string{"3 frames lost 25+3.125", "rule flap 12.5+25", "rule flap 87.5+12.5"}; !slices.Equal(got, want) {
		t.Errorf("marks %q, want %q", got, want)
	}
}

func TestALongSilenceIsLeftOffTheChart(t *testing.T) {
	for at, wantCut := range map[time.Duration]bool{time.Microsecond: true, time.Second: false} {
		var timeline trace.Histogram
		timeline.At(time.Millisecond).Lost++
		c := newChart(timeline, scenarios.CaseResult{Elapsed: time.Minute, Rules: []faults.Status{{Rule: faults.Rule{At: at}}}})
		if cut := c.end < time.Minute; cut != wantCut || strings.Contains(c.Caption, "the run ended at 1m0s") != cut {
			t.Errorf("with a rule at %v, the chart ends at %v: %s", at, c.end, c.Caption)
		}
	}
}

func TestThePageStaysSmall(t *testing.T) {
	huge := scenarios.CaseResult{
		Elapsed: time.Hour, Trace: &trace.Trace{}, Failure: &node.Failure{Detail: strings.Repeat("line\n", 100_000)},
	}
	for at := time.Duration(0); at < time.Hour; at += time.Second {
		*huge.Trace.Histogram.At(at) = trace.Bucket{Frames: 1000, Bytes: uint64(at), Lost: 1, Disturbed: 1}
	}
	for i := range 10_000 {
		huge.Rules = append(huge.Rules, faults.Status{Name: fmt.Sprint(i), Rule: faults.Rule{For: 1, Period: 2, Drop: true}})
	}
	s := &scenarios.Scenario{Cases: []scenarios.Case{{Topology: topology.Config{Shape: "fat-tree", Nodes: topology.Numbered(10_000)}}}}
	page := render(t, s, scenarios.Result{Cases: []scenarios.CaseResult{huge}})
	if len(page) > 500_000 {
		t.Errorf("the page has %d bytes", len(page))
	}
	for _, admission := range []string{"Only some are drawn", "9,992 more timed rules", "And 9980 more", "and 99800 more lines"} {
		if !strings.Contains(page, admission) {
			t.Errorf("the page does not say %q", admission)
		}
	}
}

func TestOfManyCasesTheUnexpectedHaveDetails(t *testing.T) {
	var s scenarios.Scenario
	var result scenarios.Result
	for i := range 100 {
		s.Cases = append(s.Cases, scenarios.Case{Topology: topology.Config{Nodes: topology.Numbered(2)}})
		result.Cases = append(result.Cases, scenarios.CaseResult{Name: fmt.Sprint("c", i+1), Outcome: scenarios.Pass, OK: i != 76})
	}
	page := render(t, &s, result)
	if strings.Count(page, "<section") != maxDetailed || !strings.Contains(page, `id="case-77"`) || !strings.Contains(page, "c100") ||
		!strings.Contains(page, "1 of 100 cases did not go as expected") {
		t.Error(page)
	}
}
