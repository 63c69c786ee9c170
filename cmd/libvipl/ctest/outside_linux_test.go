package ctest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
)

func TestAProgramWrittenForTheFirstReleaseStillWorks(t *testing.T) {
	testenv.Programs(t, "make", "cc", "pkg-config")
	testenv.Must(t, buildAll())
	prefix, folder := t.TempDir(), t.TempDir()
	testenv.Must(t, runMake("PREFIX="+prefix, "install-libvipl"))
	source, err := os.ReadFile("testdata/manual.c")
	testenv.Must(t, err)
	app := filepath.Join(folder, "app")
	testenv.Must(t, os.WriteFile(app+".c", source, 0o600))

	flags, err := output("env", "PKG_CONFIG_LIBDIR="+prefix+"/lib/pkgconfig", "pkg-config", "--cflags", "--libs", "vipl")
	testenv.Must(t, err)
	_, err = output(append([]string{"cc", "-Wall", "-Werror", app + ".c", "-o", app, "-Wl,-rpath," + prefix + "/lib"}, strings.Fields(flags)...)...)
	testenv.Must(t, err)
	onHost(t, []string{app, "hello"}, []string{"sh", "-ec", `got=$("$0"); test "$got" = hello`, app})
}
