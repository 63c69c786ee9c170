package packaging

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
)

func TestAModuleWrittenForTheFirstReleaseStillWorks(t *testing.T) {
	testenv.Programs(t, "go")
	checkout, err := filepath.Abs("..")
	testenv.Must(t, err)
	// Go's test cache must hear of the sources that only the other go command reads.
	testenv.Must(t, filepath.WalkDir(checkout, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	}))
	sums, err := os.ReadFile("../go.sum")
	testenv.Must(t, err)
	module := t.TempDir()
	testenv.Must(t, os.CopyFS(module, os.DirFS("testdata/importer")))
	testenv.Must(t, os.WriteFile(filepath.Join(module, "go.sum"), sums, 0o600))
	for _, args := range [][]string{
		{"mod", "init", "importer"},
		{"mod", "edit", "-replace", "github.com/vianet/vianet=" + checkout},
		// This compiles every package and its tests, and links none.
		{"list", "-mod=mod", "-export", "-test", "-f", `{{""}}`, "./..."},
		{"test", "-vet=off", "."},
	} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = module, append(os.Environ(), "GOWORK=off")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, output)
		}
	}
}
