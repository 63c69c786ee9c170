package scenarios_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
)

func TestSavedFileFindsItsCommands(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	testenv.Must(t, os.MkdirAll("project/bin", 0o700))
	testenv.Must(t, os.MkdirAll("deep/down", 0o700))
	testenv.Must(t, os.Symlink("deep/down", "link"))
	const commands = `commands: [{node: [n1, n2], ready: {output: "^a, b$"}, run: [./x, "", "null", "a,b", 010]}]`
	for _, c := range []struct{ dir, path, want string }{
		{"", "project/bug.yaml", ""},
		{"", "bug.yaml", "project"},
		{"bin", "project/bin/bug.yaml", ""},
		{"bin", "link/bug.yaml", "../../project/bin"},
		{"../deep", filepath.Join(root, "project/bug.yaml"), "../deep"},
		{"/", "bug.yaml", "/"},
	} {
		scenario := must.Get(scenarios.Parse("project/my.yaml", []byte("workload: {dir: '"+c.dir+"', "+commands+"}"), scenarios.Overrides{}))
		testenv.Must(t, scenario.Save(c.path, scenario.Cases[0]))
		want := scenario.Cases[0].Workload
		want.Dir = c.want
		if got := must.Get(scenarios.Load(c.path, scenarios.Overrides{})).Cases[0].Workload; !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: saved %+v", c, got)
		}
	}
}

func TestCaseSwapsCommandsAndANamedWorkload(t *testing.T) {
	const commands = "{commands: [{node: n1, run: a}]}"
	for _, pair := range [][2]string{{"{name: stream, count: 1}", commands}, {commands, "pingpong"}} {
		swapped := mustParse(t, "workload: "+pair[0]+"\ncases: [{name: a, workload: "+pair[1]+"}]", scenarios.Overrides{})
		plain := mustParse(t, "workload: "+pair[1], scenarios.Overrides{})
		if got, want := swapped.Cases[0].Workload, plain.Cases[0].Workload; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", pair, got, want)
		}
	}
}
