package release

import (
	"runtime/debug"
	"testing"
)

func TestTheVersionIsVianetsAndNotItsImporters(t *testing.T) {
	own, _ := debug.ReadBuildInfo()
	vianet, importer := own.Main.Path, debug.Module{Path: "example.com/app", Version: "v9.0.0"}
	for want, build := range map[string]debug.BuildInfo{
		"v1.0.0":  {Main: debug.Module{Path: vianet, Version: "v1.0.0"}},
		"v1.1.0":  {Main: importer, Deps: []*debug.Module{{Path: vianet, Version: "v1.1.0"}}},
		"(devel)": {Main: importer, Deps: []*debug.Module{{Path: vianet, Version: "v1.1.0", Replace: &debug.Module{Path: "../vianet"}}}},
	} {
		if got := versionIn(&build); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
