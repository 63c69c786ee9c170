# Builds the C library and the packages. The vianet command needs only "go build ./cmd/vianet".
#
#   make libvipl                    build/include/vipl.h and build/lib/libvipl.so
#   make examples                   the programs of examples/c, in build/bin
#   make all                        the library, the command, its man pages and completions
#   make install PREFIX=/usr/local  everything; docs/install.md has the other variables
#   make install-libvipl            only the header, the library and vipl.pc
#   make uninstall                  removes what either of those installed
#   make dist                       a tarball and a .deb, in build/dist
#   make distcheck                  builds and tries both

GO ?= go
# Debug information for the Go half slows the build, and a C program has no use for it.
GOBUILDFLAGS ?= -gcflags=all=-dwarf=false
CFLAGS ?= -O2 -Wall -Wextra
BUILD ?= build
PREFIX ?= /usr/local
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib

soname := libvipl.so.1
# Programs for Giganet link with -lgnivipl.
links := libvipl.so libgnivipl.so
library := $(BUILD)/lib/$(soname)
header := $(BUILD)/include/vipl.h
examples := $(BUILD)/bin/pingpong $(BUILD)/bin/multivisend

# The library depends on internals of Go's runtime: see cmd/libvipl/process_linux.c.
# Add a release here once "go test ./cmd/libvipl/..." passes with it.
tested_go := go1.26
go_version = $(shell $(GO) env GOVERSION)

# The runtime must send no signals, and must not shrink the stacks that the
# program's signal handlers run on.
godebug := asyncpreemptoff=1,gcshrinkstackoff=1
# Without -w, gdb warns about a script of Go's whenever it loads the library.
ldflags := -w -X runtime.godebugDefault=$(godebug) -extldflags "-Wl,-soname,$(soname),--version-script,$(CURDIR)/cmd/libvipl/exports.map"

# Go is not run while what it built is newer than these, so "sudo make install" needs none.
sources := Makefile packaging/rules.mk go.mod $(wildcard cmd/libvipl/*.*) $(shell find . -name '*.go' ! -name '*_test.go')

.PHONY: libvipl examples install-libvipl uninstall-libvipl clean

libvipl: $(header) $(library)

$(header): cmd/libvipl/vipl.h
	install -D -m 644 $< $@

$(library): $(sources)
	$(if $(filter $(addsuffix .%,$(tested_go)),$(go_version)),,$(error libvipl is tested with $(tested_go), and this is $(or $(go_version),no Go). \
		Run make with GOTOOLCHAIN=$(lastword $(tested_go)).0, or a later patch release))
	CGO_ENABLED=1 $(GO) build $(GOBUILDFLAGS) -buildmode=c-shared -buildvcs=false -tags netgo -ldflags '$(ldflags)' -o $@.new ./cmd/libvipl
	rm -f $@.h
	GOOS= GOARCH= $(GO) run -buildvcs=false ./cmd/libvipl/internal/patchruntime $@.new
	mv $@.new $@
	for link in $(links); do ln -sf $(soname) $(@D)/$$link; done

examples: $(examples)

$(BUILD)/bin/%: examples/c/%.c examples/c/common.h $(header) $(library)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -I$(BUILD)/include -o $@ $< $(LDFLAGS) -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/../lib' -lvipl -pthread

install-libvipl: libvipl
	install -D -m 644 $(header) '$(DESTDIR)$(INCLUDEDIR)/vipl.h'
	install -D -m 755 $(library) '$(DESTDIR)$(LIBDIR)/$(soname)'
	for link in $(links); do ln -sf $(soname) '$(DESTDIR)$(LIBDIR)'/$$link; done
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@LIBDIR@|$(LIBDIR)|' cmd/libvipl/vipl.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/vipl.pc'

uninstall-libvipl:
	rm -f '$(DESTDIR)$(INCLUDEDIR)/vipl.h' $(foreach file,$(soname) $(links) pkgconfig/vipl.pc,'$(DESTDIR)$(LIBDIR)/$(file)')

clean:
	rm -f $(header) $(library) $(addprefix $(BUILD)/lib/,$(links)) $(examples)

include packaging/rules.mk
