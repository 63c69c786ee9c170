package ctest

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
)

// callsIn returns the VIPL functions that C files name, in order.
func callsIn(t *testing.T, files ...string) (names []string) {
	for _, file := range files {
		source, err := os.ReadFile(file)
		testenv.Must(t, err)
		names = append(names, regexp.MustCompile(`\bVip[A-Z]\w+`).FindAllString(string(source), -1)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestEveryCallIsExportedAndTested(t *testing.T) {
	declared := callsIn(t, "../vipl.h")
	if len(declared) != 41+2 {
		t.Errorf("the header has %d calls, want VIPL's 41 and Giganet's 2", len(declared))
	}
	if tested := callsIn(t, "testdata/pair.c", "testdata/fixture.c"); !slices.Equal(tested, declared) {
		t.Errorf("the tests of two nodes call only %s", tested)
	}

	library, err := elf.Open(program(t, "../lib/libvipl.so"))
	testenv.Must(t, err)
	defer library.Close()
	symbols, err := library.DynamicSymbols()
	testenv.Must(t, err)
	var exported []string
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL {
			exported = append(exported, symbol.Name)
		}
	}
	if slices.Sort(exported); !slices.Equal(exported, declared) {
		t.Errorf("the library exports %s", exported)
	}
	if soname, _ := library.DynString(elf.DT_SONAME); !slices.Equal(soname, []string{"libvipl.so.1"}) {
		t.Errorf("the soname is %q", soname)
	}
}

func TestHeaderInEachDialect(t *testing.T) {
	testenv.Programs(t, "c++")
	for dialect, compiler := range map[string]string{"gnu89": "cc", "c11": "cc", "c++98": "c++", "c++20": "c++"} {
		binary := program(t, dialect)
		testenv.Must(t, compile(dialect, compiler, "-std="+dialect, "-pedantic", "testdata/header.c"))
		onHost(t, []string{binary})
	}
}

func TestUntestedGoIsRefused(t *testing.T) {
	testenv.Programs(t, "make", "cc")
	folder := t.TempDir()
	newerGo := filepath.Join(folder, "go")
	script := "#!/bin/sh\nif [ \"$*\" = 'env GOVERSION' ]; then echo go1.99.0; else exec go \"$@\"; fi\n"
	testenv.Must(t, os.WriteFile(newerGo, []byte(script), 0o755))
	printed, err := output("make", "-C", root, "BUILD="+folder, "GO="+newerGo, "libvipl")
	if err == nil || !strings.Contains(printed, "go1.99.0") || !strings.Contains(printed, "GOTOOLCHAIN=") {
		t.Errorf("make gave %v, and printed %s", err, printed)
	}
}

// The program defines every function that the library imports, in itself or in a library of its own.
func TestProgramsFunctionsAreNotCalled(t *testing.T) {
	library, err := elf.Open(program(t, "../lib/libvipl.so"))
	testenv.Must(t, err)
	defer library.Close()
	symbols, err := library.DynamicSymbols()
	testenv.Must(t, err)
	var source strings.Builder
	for _, symbol := range symbols {
		imported := symbol.Section == elf.SHN_UNDEF && elf.ST_TYPE(symbol.Info) == elf.STT_FUNC
		// C reserves names with an underscore, and glibc itself calls a program's allocator.
		if imported && symbol.Name[0] != '_' && symbol.Name != "malloc" && symbol.Name != "free" {
			source.WriteString("void " + symbol.Name + "(void) { __builtin_trap(); }\n")
		}
	}
	if !strings.Contains(source.String(), "sem_wait") {
		t.Fatalf("sem_wait is not among the imports:\n%s", &source)
	}
	traps := filepath.Join(t.TempDir(), "traps.c")
	testenv.Must(t, os.WriteFile(traps, []byte(source.String()), 0o644))
	_, err = output("cc", "-fno-builtin", "-shared", "-fPIC", "-o", traps+".so", traps)
	testenv.Must(t, err)
	for name, input := range map[string]string{"traps-inside": traps, "traps-linked": traps + ".so"} {
		testenv.Must(t, compile(name, "cc", "-fno-builtin", "testdata/no_libc.c", "-Wl,--no-as-needed", input))
		onHost(t, []string{program(t, name)})
	}
}

func TestInstall(t *testing.T) {
	testenv.Programs(t, "pkg-config")
	binary, stage := program(t, "installed"), t.TempDir()
	where := []string{"PREFIX=/opt/vipl", "DESTDIR=" + stage}
	testenv.Must(t, runMake(append(where, "install-libvipl")...))
	lib := filepath.Join(stage, "opt/vipl/lib")
	flags, err := output("env", "PKG_CONFIG_LIBDIR="+lib+"/pkgconfig", "PKG_CONFIG_SYSROOT_DIR="+stage, "pkg-config", "--cflags", "--libs", "vipl")
	testenv.Must(t, err)
	_, err = output(append([]string{"cc", "-o", binary, "testdata/header.c"}, append(strings.Fields(flags), "-lgnivipl")...)...)
	testenv.Must(t, err)
	onHost(t, []string{"env", "LD_LIBRARY_PATH=" + lib, binary})

	testenv.Must(t, runMake(append(where, "uninstall-libvipl")...))
	if left, err := output("find", stage, "!", "-type", "d"); left != "" || err != nil {
		t.Errorf("uninstall left %s %v", left, err)
	}
}
