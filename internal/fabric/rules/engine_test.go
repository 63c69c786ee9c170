package rules_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/internal/fabric/flows"
	"github.com/vianet/vianet/internal/fabric/rules"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
)

// star has four nodes, and each node's cable has the node's index.
var star, _ = topology.Build(topology.Config{Nodes: topology.Numbered(4)}, topology.LinkSettings{})

func start(t rapid.TB, seed uint64, given ...faults.Rule) *rules.Engine {
	t.Helper()
	e, err := rules.NewEngine(star, 0, seed, given)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func data(seq int) flows.Frame {
	return flows.Frame{To: 1, Protocol: flows.VIA, Type: faults.Data, Conn: 1, Seq: faults.Seq(seq), Attempt: 1, Size: 100}
}

func judge(e *rules.Engine, now sched.Time, f flows.Frame) rules.Verdict {
	if v := e.Judge(now, &f, nil, topology.Hop(2*f.From), true); v != nil {
		return *v
	}
	return rules.Verdict{}
}

// drops shows the engine data frames, one each nanosecond, and returns those it drops.
func drops(e *rules.Engine, frames int) (lost []int) {
	for seq := range frames {
		if judge(e, sched.Time(seq), data(seq)).DroppedBy != nil {
			lost = append(lost, seq)
		}
	}
	return lost
}

func TestSelection(t *testing.T) {
	frames := []flows.Frame{
		0: data(0),
		1: {From: 1, Protocol: flows.VIA, Type: faults.Ack, Conn: 1, Seq: 1, Size: 60, FromPort: 7},
		2: {To: 2, Protocol: flows.VIA, Type: faults.Data, Conn: 2, Seq: 1, Attempt: 2, Size: 60},
		3: {From: 2, To: 1, Protocol: flows.TCP, ToPort: 7},
		4: {From: 3, Protocol: flows.UDP},
		5: {From: 1, To: 3, Protocol: flows.ICMP},
		6: {From: 2, To: 3, Protocol: flows.IP | 112},
		7: {From: 2, To: 3, Protocol: flows.ARP},
	}
	names := strings.Fields
	for _, c := range []struct {
		rule faults.Rule
		want []int
	}{
		{faults.Rule{}, []int{0, 1, 2, 3, 4, 5, 6}},
		{faults.Rule{From: names("n1")}, []int{0, 2}},
		{faults.Rule{From: names("n4 n2"), To: names("n1")}, []int{1, 4}},
		{faults.Rule{To: names("n4 n3")}, []int{2, 5, 6}},
		{faults.Rule{Between: names("n2 n1")}, []int{0, 1}},
		{faults.Rule{Link: names("s1 n3")}, []int{3, 6}},
		{faults.Rule{Partition: [][]string{names("n1"), names("n2 n3")}}, []int{0, 1, 2}},
		{faults.Rule{Match: faults.Match{Proto: faults.VIA}}, []int{0, 1, 2}},
		{faults.Rule{Match: faults.Match{Proto: faults.TCP}}, []int{3}},
		{faults.Rule{Match: faults.Match{Proto: faults.UDP}}, []int{4}},
		{faults.Rule{Match: faults.Match{Proto: faults.ICMP}}, []int{5}},
		{faults.Rule{Match: faults.Match{Proto: faults.ARP}}, []int{7}},
		{faults.Rule{Match: faults.Match{Proto: faults.IP}}, []int{3, 4, 5, 6}},
		{faults.Rule{Partition: [][]string{names("n3"), names("n4")}}, []int{6, 7}},
		{faults.Rule{Isolate: names("n4")}, []int{4, 5, 6, 7}},
		{faults.Rule{Isolate: names("n3 n4")}, []int{2, 3, 4, 5}},
		{faults.Rule{Match: faults.Match{FromPort: faults.OneOf(7)}}, []int{1}},
		{faults.Rule{Match: faults.Match{ToPort: faults.OneOf(5, 7)}}, []int{3}},
		{faults.Rule{Match: faults.Match{Port: faults.Ranges[int]{{Last: 1023}}}}, []int{1, 3}},
		{faults.Rule{Match: faults.Match{Size: faults.Ranges[units.Size]{{First: 61, Last: 1514}}}}, []int{0}},
		{faults.Rule{Match: faults.Match{Type: faults.Data}}, []int{0, 2}},
		{faults.Rule{Match: faults.Match{Conn: 1}}, []int{0, 1}},
		{faults.Rule{Match: faults.Match{Seq: new(faults.Seq(0))}}, []int{0}},
		{faults.Rule{Match: faults.Match{Attempt: 2}}, []int{2}},
		{faults.Rule{Match: faults.Match{Size: faults.OneOf[units.Size](60)}}, []int{1, 2}},
		{faults.Rule{Match: faults.Match{Port: faults.OneOf(7)}}, []int{1, 3}},
		{faults.Rule{From: names("n3"), Match: faults.Match{Nth: 2}}, []int{6}},
		{faults.Rule{Match: faults.Match{Every: 3}}, []int{2, 5}},
		{faults.Rule{Count: 2}, []int{0, 1}},
		{faults.Rule{At: 5}, []int{5, 6}},
		{faults.Rule{At: 2, For: 2}, []int{2, 3}},
		{faults.Rule{At: 1, For: 2, Period: 3}, []int{1, 2, 4, 5}},
		{faults.Rule{At: 3, Match: faults.Match{Nth: 2}}, []int{4}},
	} {
		c.rule.Drop = !c.rule.Separates()
		e := start(t, 1, c.rule)
		var got []int
		for i, f := range frames {
			if judge(e, sched.Time(i), f).DroppedBy != nil {
				got = append(got, i)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v drops %v, want %v", c.rule, got, c.want)
		}
	}
}

func TestEveryRuleCountsAndTheFirstDropIsCharged(t *testing.T) {
	e := start(t, 1,
		faults.Rule{Name: "copy", Duplicate: &faults.Duplicate{Rate: units.Always}, Count: 3},
		faults.Rule{Name: "even", Drop: true, Match: faults.Match{Every: 2}},
		faults.Rule{Name: "third", Drop: true, Match: faults.Match{Every: 3}})
	drops(e, 12)
	var got string
	for _, s := range e.Rules(0) {
		got += fmt.Sprintln(s.Name, s.Matched, s.Applied)
	}
	if want := "copy 12 1\neven 6 6\nthird 4 2\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestNextChange(t *testing.T) {
	e := start(t, 1, faults.Rule{Name: "once", Drop: true, At: 5, For: 2}, faults.Rule{Name: "flap", Drop: true, At: 20, For: 3, Period: 10})
	now := sched.Time(0)
	for _, want := range []sched.Time{5, 7, 20, 23, 30, 33} {
		if now = e.NextChange(now, now); now != want {
			t.Fatalf("got %d, want %d", now, want)
		}
	}
	if whole, part := e.NextChange(20, 23), e.NextChange(21, 32); whole != sched.Never || part != 33 {
		t.Errorf("after a whole turn of the rule: %d; after two parts: %d", whole, part)
	}
	if err := e.Remove("flap"); err != nil || e.NextChange(7, 7) != sched.Never {
		t.Errorf("a removed rule still changes: %v", err)
	}
}

func TestRulesThatDoNotFit(t *testing.T) {
	names := strings.Fields
	for want, rule := range map[string]faults.Rule{
		`name: there is already a rule named "first"`: {Name: "first"},
		`from: there is no node "s1"`:                 {From: names("s1")},
		`to: there is no node "n9"`:                   {To: names("n1 n9")},
		`between: there is no node "n9"`:              {Between: names("n1 n9")},
		`partition.1: there is no node "n9"`:          {Partition: [][]string{{"n1"}, {"n9"}}},
		"link: there is no link [n1, n2]":             {Link: names("n1 n2")},
		"down: there is no link [n1]":                 {Down: names("n1")},
		`down: "down" takes out the link for every`:   {Down: names("n1 s1"), To: names("n2")},
		"loss.burst: 10001 is out of range":           {Loss: &faults.Loss{Burst: 10_001}},
		"delay: -1ns is out of range":                 {Delay: new(time.Duration(-1))},
		`match.proto: there is no protocol "sctp"`:    {Match: faults.Match{Proto: "sctp"}},
	} {
		err := rules.Check(star, []faults.Rule{{Name: "first", Drop: true}, rule})
		if _, ok := errors.AsType[*topology.Error](err); !ok || !strings.HasPrefix(err.Error(), "faults.1."+want) {
			t.Errorf("got %v, want %s...", err, want)
		}
	}
}

func TestAddTakesTheFirstFreeName(t *testing.T) {
	e := start(t, 1, faults.Rule{Name: "rule2", Drop: true})
	for _, want := range []string{"rule1", "rule3"} {
		if name, err := e.Add(0, faults.Rule{Drop: true}); name != want || err != nil {
			t.Errorf("got %q and %v, want %s", name, err, want)
		}
	}
	if e.Remove("rule1") != nil || e.Remove("rule1") == nil {
		t.Error("a rule can be removed other than once")
	}
}

// A rule alone is never indexed, so this checks the index against the plain way.
func TestARuleMatchesInACrowdWhatItMatchesAlone(t *testing.T) {
	small := rapid.IntRange(0, 2)
	given := rapid.Custom(func(t *rapid.T) faults.Rule {
		return faults.Rule{
			Drop: true,
			From: rapid.SampledFrom([][]string{nil, {"n1"}, {"n1", "n2"}}).Draw(t, "from"),
			Link: rapid.SampledFrom([][]string{nil, nil, {"n2", "s1"}}).Draw(t, "link"),
			At:   rapid.SampledFrom([]time.Duration{0, 0, 9}).Draw(t, "at"),
			Match: faults.Match{
				Conn: small.Draw(t, "conn"), Nth: rapid.IntRange(0, 20).Draw(t, "nth"), Every: small.Draw(t, "every"),
				Seq: rapid.SampledFrom([]*faults.Seq{nil, nil, new(faults.Seq(1))}).Draw(t, "seq"),
			},
		}
	})
	property.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(given, 10, 30).Draw(t, "rules")
		engines := []*rules.Engine{start(t, 1, all...)}
		for _, rule := range all {
			engines = append(engines, start(t, 1, rule))
		}
		for now := range sched.Time(60) {
			f := data(small.Draw(t, "seq"))
			f.From, f.To, f.Conn = uint16(now%2), uint16(1-now%2), uint32(1+small.Draw(t, "conn"))
			for _, e := range engines {
				e.Judge(now, &f, nil, topology.Hop(2*f.From), true)
				e.Judge(now, &f, nil, topology.Hop(2*f.To+1), false)
			}
			if now%25 == 7 { // rebuilds the index
				if _, err := engines[0].Add(now, faults.Rule{Drop: true}); err != nil {
					t.Fatal(err)
				}
			}
		}
		for i, alone := range engines[1:] {
			if got, want := engines[0].Rules(0)[i].Matched, alone.Rules(0)[0].Matched; got != want {
				t.Fatalf("%v matches %d frames, but %d alone", all[i], got, want)
			}
		}
	})
}

func ExampleEngine() {
	network, _ := topology.Build(topology.Config{Nodes: topology.Numbered(2)}, topology.LinkSettings{})
	engine, _ := rules.NewEngine(network, 0, 1, []faults.Rule{{Name: "third", Match: faults.Match{Every: 3}, Drop: true}})
	for seq := range faults.Seq(7) {
		frame := flows.Frame{From: 0, To: 1, Protocol: flows.VIA, Type: faults.Data, Conn: 1, Seq: seq, Attempt: 1}
		if v := engine.Judge(0, &frame, nil, network.Uplink(0), true); v != nil && v.DroppedBy != nil {
			fmt.Println("dropped", seq)
		}
	}
	// Output:
	// dropped 2
	// dropped 5
}
