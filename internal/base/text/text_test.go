package text_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/base/text"
)

func ExamplePrintable() {
	fmt.Println(text.Printable("café\x1b[2J\n\xff\u202e\u009b"))
	// Output: café\x1b[2J\n\xff\u202e\u009b
}

func ExampleSuggest() {
	fmt.Println(text.Suggest("jiter", []string{"delay", "jitter"}))
	fmt.Println(text.Suggest("n9", []string{"n1", "n2"}))
	// Output:
	// did you mean "jitter"?
	// choose from n1, n2
}

func ExampleCount() {
	fmt.Println(text.Count(1, "switch"), text.Count(2, "switch"), text.Count(0, "link"))
	// Output: 1 switch 2 switches 0 links
}

func TestSuggest(t *testing.T) {
	choices := []string{"to", "loss", "duplicate", "reliable-delivery", "reliable-reception"}
	for word, want := range map[string]string{
		"lsos": `"loss"?`, "LOSS": `"loss"?`, "dup": `"duplicate"?`, "reliable_delivery": `"reliable-delivery"?`,
		"reliable": "choose from", "x": "choose from", "": "choose from", "bandwidth": "choose from",
	} {
		if got := text.Suggest(word, choices); !strings.Contains(got, want) {
			t.Errorf("Suggest(%q) = %q, want %q in it", word, got, want)
		}
	}
}

func TestLongTextIsCutShort(t *testing.T) {
	many := strings.Fields(strings.Repeat("name ", 1000))
	for _, got := range []string{text.Quote(strings.Repeat("é", 1000)), text.Suggest("x", many)} {
		if len(got) > 200 || !strings.Contains(got, "...") {
			t.Errorf("got %d bytes: %.80s", len(got), got)
		}
	}
}
