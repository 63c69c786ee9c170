package cluster_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/live/control"
)

// FuzzSupervisor asks a supervisor any questions. It may refuse them, but must go on answering.
func FuzzSupervisor(f *testing.F) {
	// The fuzzer may not pick "detach", which would let the cluster outlive the test.
	seeds := []struct{ op, question string }{
		{"describe", `{}`}, {"fabric-cpu", `null`}, {"status", `[]`}, {"trace", `{}`}, {"watch-halts", `{}`}, {"clear-rules", `{}`},
		{"open-port", `{"Node": "n2", "Frames": -1}`}, {"open-port", `{"Node": "n2", "Frames": 9223372036854775807}`},
		{"open-port", `{"Node": "n1", "Frames": -9223372036854775808}`},
		{"add-rule", `{"name": "a", "pause": ["n1"], "at": 1, "for": 1, "period": 2}`}, {"add-rule", `{"crash": ["n2"], "for": 1000}`},
		{"add-rule", `{"between": ["n1"], "loss": {"rate": 4000000000, "burst": -1}}`}, {"remove-rule", `"a"`},
		{"begin", `{"Seed": 1, "Faults": [{"partition": [[], ["n1"]]}, {}]}`}, {"begin", `{}`},
		{"lease", `{"Rings": {"n1": {"frames": -1}, "n9": {}}, "Trace": 9, "Rules": [""], "Restore": [{"down": ["n1"]}]}`},
		{"listening", `{"Node": "n1", "Port": -1}`}, {"watch", `{"Keep": 1, "Most": 9223372036854775807}`},
		{"run", `{"Node": "n1", "Descriptors": [-1]}`}, {"run", `{"Node": "n1", "Descriptors": [4000000000]}`},
		{"run", `{"Node": "n1", "Descriptors": [5], "Umask": -1, "Terminal": true, "Contained": true, "Seed": 1}`},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), []byte(seed.question))
	}
	config := testenv.Nodes(2)
	config.Topology.Nodes[1].NIC = "emu"
	c := testenv.Cluster(f, config)
	address, err := control.Locate(c.Name())
	must(f, err)
	defer address.Close()
	null, err := os.Open(os.DevNull)
	must(f, err)
	defer null.Close()

	f.Fuzz(func(t *testing.T, choice uint8, question []byte) {
		op := seeds[int(choice)%len(seeds)].op
		if op == "run" {
			question = harmless(question)
		}
		if !json.Valid(question) {
			return
		}
		_, conn, files, err := control.Op[json.RawMessage, json.RawMessage](op).Open(address, question, null)
		if control.CloseAll(files); err == nil {
			must(t, conn.Close())
		}
		_, err = c.Status()
		must(t, errors.Join(err, c.ClearRules()))
	})
}

// harmless makes a request run nothing but true(1). The decoder takes the last of a repeated key.
func harmless(request []byte) []byte {
	request = bytes.TrimSpace(request)
	if !json.Valid(request) || request[0] != '{' {
		return nil
	}
	pinned, _ := json.Marshal(struct {
		Path, Dir []byte
		Args, Env [][]byte
	}{Path: []byte("/bin/true"), Dir: []byte("/"), Args: [][]byte{[]byte("true")}})
	return slices.Concat(request[:len(request)-1], []byte(","), pinned[1:])
}
