// Package schematest checks the JSON Schema of scenario files. It stands apart
// because the validator is slow to initialise, and the test binary of package
// scenarios runs again as every live node.
package schematest

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
)

func parse(t *testing.T, source string) *scenarios.Scenario {
	t.Helper()
	scenario, err := scenarios.Parse("my.yaml", []byte(source), scenarios.Overrides{})
	testenv.Must(t, err)
	return scenario
}

func TestTheShippedSchemaIsCurrent(t *testing.T) {
	shipped, err := os.ReadFile("../../docs/scenario.schema.json")
	testenv.Must(t, err)
	if !bytes.Equal(shipped, scenarios.Schema()) {
		t.Error("the format has changed; run: go run ./cmd/vianet validate --schema > docs/scenario.schema.json")
	}
}

// editor returns a function that checks a file as an editor does: it reads
// the YAML with no knowledge of our types, and validates that as JSON.
func editor(t *testing.T) func(source []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(scenarios.Schema()))
	testenv.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testenv.Must(t, compiler.AddResource("scenario.json", document))
	schema, err := compiler.Compile("scenario.json") // which checks it against the draft's own schema
	testenv.Must(t, err)
	return func(source []byte) error {
		var value any
		testenv.Must(t, yaml.Load(source, &value))
		asJSON, err := json.Marshal(value)
		testenv.Must(t, err)
		value, err = jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		testenv.Must(t, err)
		return schema.Validate(value)
	}
}

func TestTheSchemaAcceptsEveryScenario(t *testing.T) {
	files := map[string][]byte{"odd forms": []byte(`
nodes: {a: , b: {nic: emu}}
switches: s
links: [[a, s], {endpoints: [b, s], delay: 0, rate: 1 Gbit/s}]
seed: 10_000
timeout: 1m30s
faults:
  - &lossy {from: a, loss: {rate: 0.5 %, burst: 4}, at: 50µs}
  - {<<: *lossy, drop: yes, match: {size: 1500}}
workload: {commands: [{node: [a, b], run: [sleep, 1]}]}
found: {kind: exit}
cases: [{name: 1, faults: null, found: {node: a}, expect: {output: x}}]
`), "flows and queues": []byte(`
link: {rate: 50mbit, limit: 50ms, loss: 1%, back: {rate: 5mbit, limit: 8, jitter: 1ms, loss: {rate: 2%, burst: 3}}}
faults:
  - {isolate: n2}
  - {link: [s1, n1], one_way: true, rate: 1mbit, limit: "5"}
  - {reset: true, match: {proto: tcp, type: syn-ack, from_port: 80, to_port: [1000..2000, 3000]}}
  - {drop: true, match: {proto: ip, contains: GET, port: 8000..8099, size: [100, 1000..1KiB]}}
`)}
	for _, folder := range []string{"..", "../../examples"} {
		testenv.Must(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".yaml" {
				files[path], err = os.ReadFile(path)
			}
			return err
		}))
	}
	if len(files) < len(scenarios.Gallery())+8 {
		t.Fatalf("only %d files were found", len(files))
	}
	recording := filepath.Join(t.TempDir(), "recording.yaml")
	_, err := parse(t, `{faults: [{loss: 9%}, {link: [n2, s1], reorder: 9%, duplicate: 9%, corrupt: 9%}],
		workload: {name: multivisend, threads: 2, reliability: unreliable}}`).Record(t.Context(), scenarios.Options{}, recording)
	testenv.Must(t, err)
	files["recording"], err = os.ReadFile(recording)
	testenv.Must(t, err)

	check := editor(t)
	for name, source := range files {
		resolved := parse(t, string(source))
		for form, source := range map[string][]byte{"as written": source, "as printed": resolved.YAML()} {
			if err := check(source); err != nil {
				t.Errorf("%s, %s: %v", name, form, err)
			}
		}
	}
}

func TestTheSchemaRefusesMistakes(t *testing.T) {
	check := editor(t)
	for source, culprit := range map[string]string{
		"nodse: 2":                                    "nodse",
		"faults: [{los: 1%}]":                         "los",
		"faults: [{loss: {rate: 1%, brust: 2}}]":      "brust",
		"faults: [{drop: true, match: {tpye: data}}]": "tpye",
		"nodes: {a: {nci: emu}}":                      "nci",
		"links: [{endpoints: [n1, n2], dely: 1us}]":   "dely",
		"workload: {name: csconn, thread: 2}":         "thread",
		"expect: {knid: exit}":                        "knid",
		"cases: [{name: a, link: {mut: 1500}}]":       "mut",
		"cases: [{name: a, cases: []}]":               "cases",
		"workload: pingpon":                           "/workload",
		"workload: {name: csconn, threads: 0}":        "/workload/threads",
		"workload: {commands: [{node: n1}]}":          "run",
		"faults: [{drop: true, match: {type: dat}}]":  "/match/type",
		"faults: [{loss: 0.1}]":                       "/loss",
		"faults: [{delay: 5}]":                        "/delay",
		"expect: mesage-lost":                         "/expect",
		"link: {limit: 0}":                            "/limit",
		"link: {limit: 64KiB}":                        "/limit",
		"link: {back: {mtu: 9000}}":                   "mtu",
		"nodes: 0":                                    "/nodes",
		"cases: []":                                   "/cases",
		"cases: [{seed: 2}]":                          "name",
		"version: 3":                                  "/version",
	} {
		if err := check([]byte(source)); err == nil || !strings.Contains(err.Error(), culprit+"'") {
			t.Errorf("%s: got %v, want a complaint about %s", source, err, culprit)
		}
		if _, err := scenarios.Parse("f", []byte(source), scenarios.Overrides{}); err == nil {
			t.Errorf("%s loads, so the schema is too strict", source)
		}
	}
}

func TestEveryKeyHasATooltip(t *testing.T) {
	var root yamldoc.Schema
	testenv.Must(t, json.Unmarshal(scenarios.Schema(), &root))
	var check func(*yamldoc.Schema)
	check = func(s *yamldoc.Schema) {
		if s == nil {
			return
		}
		for key, value := range s.Properties {
			if check(value); value.Description == "" && value.Ref == "" {
				t.Errorf("%s has no help tag", key)
			}
		}
		for _, other := range append(s.AnyOf, s.Items, s.PatternProperties[""]) {
			check(other)
		}
	}
	check(&root)
}
