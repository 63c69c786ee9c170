package scenarios_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/workloads"
)

func TestReferenceIsTrueAndComplete(t *testing.T) {
	page, err := os.ReadFile("../docs/scenarios.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Error("the page has no example")
	}
	for _, example := range examples {
		mustParse(t, string(example[1]), scenarios.Overrides{})
	}
	words := workloads.Names()
	for _, name := range workloads.Names() {
		words = append(words, workloads.Config{Name: name}.Keys()...)
	}
	for _, kind := range node.Kinds() {
		words = append(words, string(kind))
	}
	for _, word := range words {
		if !strings.Contains(string(page), "`"+word) {
			t.Errorf("the page does not mention %s", word)
		}
	}
}

func TestGalleryPageHasEveryCase(t *testing.T) {
	page, err := os.ReadFile("../docs/gallery.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range scenarios.Gallery() {
		_, section, _ := strings.Cut(string(page), "\n## "+name+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		if !strings.Contains(section, "vianet run "+name) {
			t.Errorf("the page has no command for %s", name)
		}
		for _, c := range loadGallery(t, name).Cases {
			outcome := "passes"
			if c.Expect.Fail {
				outcome = "`" + string(c.Expect.Kind) + "`"
			}
			if !regexp.MustCompile("`" + c.Name + "`[^|]*\\| " + outcome).MatchString(section) {
				t.Errorf("the page does not say that case %s of %s is %s", c.Name, name, outcome)
			}
		}
	}
}
