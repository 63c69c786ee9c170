package scenarios_test

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"github.com/vianet/vianet/scenarios"
)

//go:embed testdata/mixed.yaml
var mixedCases string

func set(settings ...string) scenarios.Overrides { return scenarios.Overrides{Set: settings} }

func TestFlagsActAsEditsOfTheFileWould(t *testing.T) {
	for _, test := range []struct {
		flags scenarios.Overrides
		edits []string // pairs of old and new text
	}{
		{scenarios.Overrides{Case: "lossy"}, []string{"- {name: clean, workload: pingpong}\n", ""}},
		{scenarios.Overrides{Seed: new(uint64(0))}, []string{"seed: 3", "seed: 0", "seed: 4", "seed: 0"}},
		{scenarios.Overrides{Nodes: "4", Shape: "star"}, []string{"seed: 3", "seed: 3\nnodes: 4\nshape: star"}},
		{scenarios.Overrides{Nodes: "a,b"}, []string{"seed: 3", "seed: 3\nnodes: [a, b]"}},
		{set("workload.threads=8"), []string{"threads: 2", "threads: 8"}},
		{set("workload.threads=8", "workload.threads=null"), []string{", threads: 2", ""}},
		{set("workload.size=1KiB"), []string{"pingpong", "{name: pingpong, size: 1024}"}},
		{set("workload.name=stream"), []string{"pingpong", "stream", "csconn, threads: 2", "stream"}},
		{set("faults.lossy.loss=2%"), []string{"1%", "2%"}},
		{set("faults[0].loss.burst=8"), []string{"burst: 4", "burst: 8"}},
		{set("faults.lossy=null"), []string{"{name: lossy, loss: {rate: 1%, burst: 4}}, ", ""}},
		{set("faults.delay.from=n1"), []string{"{delay", "{name: delay, from: n1, delay"}},
		{set("nodes.n2.nic=veth"), []string{"seed: 3", "seed: 3\nnodes: {n1: {}, n2: {nic: veth}}"}},
		{set("rx_ring={frames: 4, interval: 1ms}"), []string{"seed: 3", "seed: 3\nrx_ring: {frames: 4, interval: 1ms}"}},
		{set("rx_ring.frames=4", "rx_ring.interval=1ms"), []string{"seed: 3", "seed: 3\nrx_ring: {frames: 4, interval: 1ms}"}},
		{set("expect.output=a=#1"), []string{"seed: 3", "seed: 3\nexpect: {output: 'a=#1'}"}},
	} {
		t.Run(fmt.Sprint(test.flags.Set, test.edits[1]), func(t *testing.T) {
			edited := strings.NewReplacer(test.edits...).Replace(mixedCases)
			wantSame(t, mustParse(t, mixedCases, test.flags), mustParse(t, edited, scenarios.Overrides{}))
		})
	}
}

func TestNICFlagBeatsANodesOwnKind(t *testing.T) {
	got := mustParse(t, "nodes: {a: {nic: veth}}", scenarios.Overrides{NIC: "veth"})
	wantSame(t, got, mustParse(t, "nodes: [a]\nnic: veth", scenarios.Overrides{}))
}

func TestMistakesInFlagsNameTheFlag(t *testing.T) {
	for _, test := range []struct {
		flags       scenarios.Overrides
		start, hint string
	}{
		{scenarios.Overrides{Case: "losy"}, `--case: no case is named "losy"`, `"lossy"?`},
		{scenarios.Overrides{Seed: new(uint64(1 << 53))}, "--seed 9007199254740992: seed: ", "2^53"},
		{scenarios.Overrides{NIC: "vet"}, "--nic vet: nic: unknown kind of NIC", `"veth"?`},
		{scenarios.Overrides{Nodes: "0"}, "--nodes 0: nodes: a cluster needs a node", "4"},
		{scenarios.Overrides{Nodes: "a,a"}, `--nodes a,a: nodes[1]: the name "a" is used twice`, "its own"},
		{scenarios.Overrides{Shape: "tree,fanot=2"}, "--shape tree,fanot=2: shape: ", "fanout"},
		{set("faults.lossy.to=n3"), `--set faults.lossy.to=n3: faults[0].to: there is no node "n3"`, "n1, n2"},
		{set("threads"), "--set threads: expected KEY=VALUE", "workload.threads=8"},
		{set("name=x"), `--set name=x: a flag cannot set "name"`, "--case"},
		{set("timeout="), "--set timeout=: timeout: the value is missing", "null"},
		{set("workload.thread=8"), "--set workload.thread=8: workload.thread: unknown key", `"threads"?`},
		{set("workload.threads=5000"), "--set workload.threads=5000: workload.threads: 5000 threads", "4096"},
		{set("workload.op=read"), "--set workload.op=read: workload.op: pingpong does not take this key", "count"},
		{set("faults.losy.loss=2%"), `--set faults.losy.loss=2%: faults: none is named "losy"`, `"lossy"?`},
		{set("faults.lossy.loss=2"), `--set faults.lossy.loss=2: faults.lossy.loss: "2" has no unit`, "2%"},
		{set("faults.lossy.gap=2"), `--set faults.lossy.gap=2: faults[0].gap: "gap" does nothing`, "reorder"},
		{set("faults=[{loss: 1%"), "--set faults=[{loss: 1%: not valid YAML", "brackets"},
		{set("rx_ring.frames=4"), "--set rx_ring.frames=4: rx_ring: a receive ring needs", "interval: 1ms"},
		{set("seed=\x1b[2J"), `--set seed=\x1b[2J: seed: "\x1b[2J" is not`, "64"},
		{scenarios.Overrides{Case: "clean", Set: []string{"faults.lossy.loss=2%"}}, "--set faults.lossy.loss=2%: faults: none", "none"},
	} {
		_, err := scenarios.Parse("f", []byte(mixedCases), test.flags)
		mistake{mixedCases, test.start, test.hint}.check(t, err)
	}
}

func TestAMistakeKeepsItsLineWhenAFlagRemovesAnEarlierRule(t *testing.T) {
	m := mistake{"faults:\n- {name: a, drop: true, to: n1}\n- {name: b, drop: true, to: n3}", "f:3:25: faults[0].to: there is no node", "n1"}
	_, err := scenarios.Parse("f", []byte(m.source), set("faults.a=null"))
	m.check(t, err)
}
