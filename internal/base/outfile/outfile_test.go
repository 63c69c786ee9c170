package outfile_test

import (
	"os"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/base/outfile"
	"github.com/vianet/vianet/internal/check/testenv"
)

var must = testenv.Must

func TestWriteFollowsLinksAndLeavesNothingElse(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("in", 0o777))
	must(t, os.Symlink("../real", "in/link"))
	for _, data := range []string{"made", "replaced"} {
		must(t, outfile.Check("in/link", "input"))
		must(t, outfile.Write("in/link", []byte(data)))
		if got, _ := os.ReadFile("real"); string(got) != data {
			t.Errorf("the file holds %q, want %q", got, data)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) != 2 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestCheckRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("input", nil, 0o666))
	must(t, os.Symlink("input", "link"))
	for path, want := range map[string]string{"./input": "it is the input", "link": "it is the input", ".": "it is a folder", "no/file": "cannot write no/file"} {
		if err := outfile.Check(path, "input"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
