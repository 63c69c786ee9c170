package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
)

const repository = "../.."

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan = regexp.MustCompile("`([^`\n]+)`")
	link     = regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	// notInAnchor is what GitHub leaves out of a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// A page is a Markdown file, named from the top of the repository.
type page struct{ name, text string }

func readPage(t *testing.T, name string) page {
	text, err := os.ReadFile(filepath.Join(repository, name))
	testenv.Must(t, err)
	return page{name, string(text)}
}

func pages(t *testing.T) (all []page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		names, err := fs.Glob(os.DirFS(repository), pattern)
		if len(names) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, name := range names {
			all = append(all, readPage(t, name))
		}
	}
	return all
}

// blocks returns the page's fenced code that is in one of some languages.
func (p page) blocks(languages ...string) (blocks []string) {
	for _, found := range fenced.FindAllStringSubmatch(p.text, -1) {
		if slices.Contains(languages, found[1]) {
			blocks = append(blocks, found[2])
		}
	}
	return blocks
}

func (p page) prose() string { return fenced.ReplaceAllString(p.text, "") }

func (p page) anchors() (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(p.prose(), -1) {
		anchors = append(anchors, "#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksBetweenPagesResolve(t *testing.T) {
	for _, p := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose(), ""), -1) {
			target, anchor := p.name, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(p.name), found[1])
			}
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s: %v", p.name, err)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s: %s has no heading %s", p.name, target, anchor)
			}
		}
	}
}

func TestScenariosInPagesLoad(t *testing.T) {
	for _, p := range pages(t) {
		for _, block := range p.blocks("yaml") {
			if _, err := scenarios.Parse(p.name, []byte(block), scenarios.Overrides{}); err != nil {
				t.Errorf("%v\n%s", err, block)
			}
		}
	}
}
