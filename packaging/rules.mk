# Installs and packages all of vianet. The Makefile includes this file.

DATADIR ?= $(PREFIX)/share
ZSHDIR ?= $(DATADIR)/zsh/site-functions
WIRESHARKDIR ?= $(LIBDIR)/wireshark/plugins

program := $(BUILD)/bin/vianet
generated := $(BUILD)/generated
static := CGO_ENABLED=0 GOFLAGS='$(GOFLAGS) -trimpath' $(GO)

# Everything that ships besides the library, as a folder, the files in it and
# where they go. Its argument is the function that is called for each line.
define shipped
$(call $1,$(BUILD)/bin,vianet,$(PREFIX)/bin)
$(call $1,$(generated)/man,*.1,$(DATADIR)/man/man1)
$(call $1,$(generated)/bash,vianet,$(DATADIR)/bash-completion/completions)
$(call $1,$(generated)/zsh,_vianet,$(ZSHDIR))
$(call $1,$(generated)/fish,vianet.fish,$(DATADIR)/fish/vendor_completions.d)
$(call $1,internal/capture,via.lua,$(WIRESHARKDIR))
$(call $1,docs,scenario.schema.json,$(DATADIR)/vianet)
$(call $1,.,*.md docs examples,$(DATADIR)/doc/vianet)
endef
copy = cd $1 && for f in $$(find $2 -type f); do \
	install -D -m $$(test -x $$f && echo 755 || echo 644) $$f '$(DESTDIR)$3'/$$f || exit; done
remove = cd $1 && for f in $$(find $2 -type f); do rm -f '$(DESTDIR)$3'/$$f || exit; done

.PHONY: all install uninstall dist distcheck clean-shipped

all: libvipl $(program) $(generated)

$(program): go.mod $(shell find . -name '*.go') $(wildcard scenarios/gallery/* ui/report/*.* internal/capture/*.lua)
	$(static) build -o $@ ./cmd/vianet
	touch $@

$(generated): $(program)
	rm -rf $@ $@.new
	$(static) run -tags generate_manual ./cmd/vianet $@.new
	mv $@.new $@

install: all install-libvipl
	$(call shipped,copy)

uninstall: $(generated) uninstall-libvipl
	$(call shipped,remove)

# The binary holds the version, which a commit changes without touching a file.
dist:
	rm -f $(program)
	$(MAKE) all
	MAKE='$(MAKE)' CC='$(CC)' packaging/pack $(program) $(BUILD)/dist

distcheck: dist
	GO='$(GO)' CC='$(CC)' packaging/check $(BUILD)/dist

clean: clean-shipped
clean-shipped:
	rm -rf $(program) $(generated) $(BUILD)/dist
