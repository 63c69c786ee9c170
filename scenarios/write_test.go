package scenarios_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
)

func ExampleScenario_YAML() {
	const file = `{"nodes": 3, "cases": [{"name": "clean"}, {"name": "slow", "faults": [{"delay": "1500 µs"}]}]}`
	scenario, err := scenarios.Parse("my.json", []byte(file), scenarios.Overrides{})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%s", scenario.YAML())
	// Output:
	// version: 1
	// seed: 1
	// nodes: 3
	// timeout: 60s
	// expect: pass
	// cases:
	//   - {name: clean}
	//   - {name: slow, faults: [{name: delay, delay: 1.5ms}]}
}

var (
	anyText = rapid.OneOf(
		rapid.String(),
		rapid.StringOfN(rapid.RuneFrom([]rune("ay1 -:#,\"'\\\n\t{}[]&*!%|>~.<?\u00a0\u0085\u2028\u0301\u212b")), 0, 8, -1),
		rapid.SampledFrom([]string{"null", "~", "no", "010", "1e3", "<<", "---", ".inf", "2001-01-01"}),
	)
	anyName = anyText.Filter(func(s string) bool { return s != "" && len(s) < 100 && text.Printable(s) == s })
	anyTime = rapid.Map(rapid.Int64Range(1, 1e12), func(ns int64) time.Duration { return time.Duration(ns) })
	anyOdds = rapid.Map(rapid.Uint32Range(0, uint32(units.Always/2)), func(n uint32) units.Chance { return units.Chance(n) })
	anyRate = rapid.Map(rapid.Int64Range(1e3, 1e12), func(n int64) units.Rate { return units.Rate(n) })
	anyFew  = rapid.IntRange(1, 100)
)

// maybe returns a value or the zero value.
func maybe[T any](t *rapid.T, value T) T {
	return rapid.SampledFrom([]T{*new(T), value}).Draw(t, "maybe")
}

func drawTopology(t *rapid.T) topology.Config {
	settings := func() topology.LinkSettings {
		return topology.LinkSettings{
			Rate: maybe(t, anyRate.Draw(t, "rate")), Delay: maybe(t, new(anyTime.Draw(t, "delay")-1)),
			Limit: maybe(t, units.Limit(anyFew.Draw(t, "limit"))),
			Back:  maybe(t, topology.Direction{Rate: maybe(t, anyRate.Draw(t, "back")), Limit: units.TimeLimit(anyTime.Draw(t, "wait"))}),
		}
	}
	ring := topology.RxRing{Frames: anyFew.Draw(t, "frames"), Interval: anyTime.Draw(t, "interval")}
	config := topology.Config{Link: settings(), NIC: maybe(t, topology.Veth), RxRing: maybe(t, ring)}
	config.Link.MTU = maybe(t, 9000)
	names := rapid.SampledFrom([][]string{{"n1", "n2"}, {"n2", "n1"}, {"no", "010", "null"}, {"1", "2"}}).Draw(t, "names")
	for _, name := range names {
		config.Nodes = append(config.Nodes, topology.Node{Name: name, RxRing: maybe(t, maybe(t, ring))})
	}
	if config.Shape = maybe(t, "star"); config.Shape == "" {
		config.Switches = []string{"s1"}
		for _, name := range names {
			config.Links = append(config.Links, topology.Link{Endpoints: [2]string{name, "s1"}, LinkSettings: maybe(t, settings())})
		}
	}
	return config
}

func drawRule(t *rapid.T, a, b string) faults.Rule {
	rule := faults.Rule{
		Name: anyName.Draw(t, "rule"), At: maybe(t, anyTime.Draw(t, "at")), Count: maybe(t, anyFew.Draw(t, "count")),
		Match: maybe(t, faults.Match{
			Proto: maybe(t, faults.VIA), Type: maybe(t, faults.Data), Conn: maybe(t, 2), Attempt: maybe(t, 1),
			Seq: maybe(t, new(faults.Seq(rapid.Uint32().Draw(t, "seq")))), Every: maybe(t, 3), Size: maybe(t, faults.Ranges[units.Size]{{First: 100, Last: units.KiB}}),
		}),
		Link: maybe(t, []string{a, "s1"}),
	}
	if rule.Between = maybe(t, []string{a, b}); rule.Between == nil {
		rule.From, rule.To = maybe(t, []string{a}), maybe(t, []string{a, b})
	}
	if rule.For = maybe(t, anyTime.Draw(t, "for")); rule.For != 0 {
		rule.Period = maybe(t, 2*rule.For)
	}
	odds, wait := anyOdds.Draw(t, "odds"), anyTime.Draw(t, "wait")
	rapid.SampledFrom([]func(){
		func() { rule.Drop = true },
		func() { rule.Loss = &faults.Loss{Rate: odds, Burst: maybe(t, 8)} },
		func() { rule.Duplicate = &faults.Duplicate{Rate: odds, After: maybe(t, wait)} },
		func() { rule.Reorder, rule.Gap, rule.Corrupt = &odds, maybe(t, 3), maybe(t, &odds) },
		func() { rule.Delay, rule.Jitter, rule.Rate = new(wait-1), maybe(t, &wait), anyRate.Draw(t, "rate") },
		func() { rule.Hold = wait },
		func() { rule = faults.Rule{Name: rule.Name, Partition: [][]string{{a}, {b}}} },
		func() { rule = faults.Rule{Name: rule.Name, Down: []string{b, "s1"}} },
	}).Draw(t, "action")()
	return rule
}

func drawCase(t *rapid.T) scenarios.Case {
	c := scenarios.Case{
		Name:        rapid.OneOf(rapid.Just("default"), anyName).Draw(t, "case"),
		Description: anyText.Draw(t, "description"),
		Seed:        rapid.Uint64Range(0, scenarios.MaxSeed).Draw(t, "seed"),
		Topology:    drawTopology(t),
		Timeout:     anyTime.Draw(t, "timeout"),
	}
	a, b := c.Topology.Nodes[0].Name, c.Topology.Nodes[1].Name
	rules := rapid.Custom(func(t *rapid.T) faults.Rule { return drawRule(t, a, b) })
	c.Faults = append(c.Faults, rapid.SliceOfNDistinct(rules, 0, 3, func(r faults.Rule) string { return r.Name }).Draw(t, "rules")...)
	c.Workload = maybe(t, workloads.Config{Options: map[string]string{
		"reliability": maybe(t, "reliable-reception"), "connect_attempts": maybe(t, "1"), "threads": maybe(t, fmt.Sprint(anyFew.Draw(t, "threads"))),
		"size": maybe(t, (1500*units.Size(anyFew.Draw(t, "size"))/100 + 8).String()), "op": maybe(t, "read"), "pattern": maybe(t, "all-to-all"),
	}}.As(rapid.SampledFrom(workloads.Names()).Draw(t, "workload")).WithDefaults())
	if c.Workload.Validate() != nil || c.Workload.CheckNodes([]string{a, b}) != nil {
		c.Workload = workloads.Config{Name: "pingpong"}.WithDefaults() // the drawn values do not suit every workload
	}
	c.Expect = maybe(t, scenarios.Expect{
		Fail: true, Kind: maybe(t, node.WrongData), Node: maybe(t, a),
		Output: maybe(t, regexp.MustCompile(regexp.QuoteMeta(anyText.Draw(t, "output")))),
	})
	return c
}

// checkWrittenForms checks that a scenario that loads as "my" survives being written.
func checkWrittenForms(t rapid.TB, want *scenarios.Scenario) {
	asJSON, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range [][]byte{want.YAML(), asJSON} {
		got, err := scenarios.Parse("my", file, scenarios.Overrides{})
		if err != nil {
			t.Fatalf("%v\nin:\n%s", err, file)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("wrote:\n%s\nread:\n%s", file, got.YAML())
		}
		if flat := strings.ReplaceAll(string(file), "\n", ""); text.Printable(flat) != flat {
			t.Fatalf("wrote a control character: %q", file)
		}
	}
}

func TestWrittenScenariosLoadEqual(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		scenario := &scenarios.Scenario{Name: "my", Description: anyText.Draw(t, "description")}
		if scenario.Named = maybe(t, true); scenario.Named {
			scenario.Name = anyName.Draw(t, "name")
		}
		name := func(c scenarios.Case) string { return c.Name }
		scenario.Cases = rapid.SliceOfNDistinct(rapid.Custom(drawCase), 1, 3, name).Draw(t, "cases")
		checkWrittenForms(t, scenario)
	})
}

func checkJSON[T any](t *rapid.T, want T) {
	var got T
	encoded, err := json.Marshal(want)
	if err == nil {
		err = json.Unmarshal(encoded, &got)
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s came back as %+v, %v", encoded, got, err)
	}
}

func TestPartsOfACaseSurviveBeingWritten(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		c := drawCase(t)
		checkJSON(t, c.Topology)
		checkJSON(t, c.Workload)
		checkJSON(t, c.Faults)
		for _, want := range c.Faults {
			if got, err := scenarios.ParseRule(want.String(), nil); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s came back as %s, %v", want, got, err)
			}
		}
		if got, err := scenarios.Parse("f", c.YAML(), scenarios.Overrides{}); err != nil || !reflect.DeepEqual(got.Cases, []scenarios.Case{c}) {
			t.Fatalf("%s came back as %+v, %v", c.YAML(), got, err)
		}
	})
}
