package yamldoc_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/base/yamldoc"
)

func Example() {
	type timer struct {
		Name  string        `json:"name"`
		Every time.Duration `json:"every" file:"nonzero"`
	}
	var value timer
	for _, layer := range []string{"name: 010\nevery: 1 MS", "every: 2s", "evry: 3s"} {
		tree, _ := yamldoc.Parse("timer.yaml", []byte(layer))
		if err := yamldoc.Decode(&yamldoc.Codec{}, tree, &value); err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(yamldoc.Encode(&yamldoc.Codec{}, value).Flow())
	}
	// Output:
	// {name: "010", every: 1ms}
	// {name: "010", every: 2s}
	// timer.yaml:1:1: evry: unknown key
	//   hint: did you mean "every"?
}

func lines(count int, line func(i int) string) string {
	var out strings.Builder
	for i := range count {
		out.WriteString(line(i) + "\n")
	}
	return out.String()
}

func TestLimits(t *testing.T) {
	staircase := func(i int) string { return strings.Repeat(" ", i) + "a:" }
	laughs := func(i int) string {
		return fmt.Sprintf("a%d: &a%[1]d [%s]", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for name, test := range map[string]struct{ source, want string }{
		"size":             {strings.Repeat("#", int(yamldoc.MaxFileSize)+1), "larger than 16MiB"},
		"brackets":         {strings.Repeat("[", 33), "1:33: lists and maps nest more than 32 deep"},
		"dashes":           {strings.Repeat("- ", 33), "nest more than 32"},
		"dashes in a list": {"[" + strings.Repeat("- ", 40), "1:2: not valid YAML"},
		"indentation":      {lines(33, staircase), "33:34: lists and maps nest more than 32"},
		"items":            {"a:\n" + strings.Repeat("-\n", yamldoc.MaxItems+1), "100002:1: this list has more than 100000 items"},
		// The syntax error at the top shows that the parser has not run.
		"items before parsing": {"]:\n" + strings.Repeat("  - a:\n    - b\n\n# c\n", yamldoc.MaxItems+1), "400002:3: this list has more"},
		"the last item":        {"[" + strings.Repeat("a,", yamldoc.MaxItems) + "a]", "1:200002: this list has more"},
		"keys":                 {strings.Repeat("a:\n- b\n", 20_001), "40001:1: this map has more than 20000 keys"},
		"both together":        {strings.Repeat("- ", 20) + strings.Repeat("[", 13) + strings.Repeat("]", 13), "nest more than 32"},
		"punctuation":          {strings.Repeat("a:\n", 3_000_001), "3000001:2: the file has more than 3000000 commas"},
		"items in brackets":    {"[" + strings.Repeat("[a,b],", yamldoc.MaxItems+1), "1:600007: these brackets hold more than 100000 items"},
		"key length":           {strings.Repeat("k", 257) + ": 1", "longer than 256 bytes"},
		"aliases":              {"a0: &a0 x\n" + lines(9, laughs), "8:10: a7[0]: aliases expand"},
		"aliases of text":      {"a0: &a0 " + strings.Repeat("x", 64_000) + "\n" + lines(4, laughs), "aliases expand"},
		"an alias in place":    {"a: &a [*a]", `no anchor "a"`},
	} {
		if _, err := yamldoc.Parse("f", []byte(test.source)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
	for _, source := range []string{
		lines(32, staircase),
		lines(2, func(i int) string { return fmt.Sprintf("k%d:\n%s", i, strings.Repeat("-\n", yamldoc.MaxItems/2+1)) }),
		strings.Repeat("{a: ", 32) + "1" + strings.Repeat("}", 32),
		lines(100, func(i int) string { return fmt.Sprintf("k%d:\n- a: [b, {c: d}]\n  e:\n  - f", i) }),
	} {
		if _, err := yamldoc.Parse("f", []byte(source)); err != nil {
			t.Errorf("within the limits: %v", err)
		}
	}
}

func TestTextThatTheParserWouldMisread(t *testing.T) {
	for source, want := range map[string]string{
		`["\ud83d\ude00", "\\ud83d\\ude00"]`: `["😀", "\\ud83d\\ude00"]`,
		`['\ud83d\ude00']`:                   `["\\ud83d\\ude00"]`,
		"# a\n\n%YAML 1.2\n---\na: b":        "{a: b}",
		"a: b # c\u2028d: e":                 "{a: b}",
		"a: b\u0085c\u2029d":                 "{a: b c d}",
		"?\u00a0a":                           `{a: null}`,
		"a: <<":                              `{a: "<<"}`,
	} {
		if tree, err := yamldoc.Parse("f", []byte(source)); err != nil || tree.Flow() != want {
			t.Errorf("%q: got %v, %v; want %s", source, tree, err, want)
		}
	}
}

func TestQuotedTextStaysAsTyped(t *testing.T) {
	const odd = "\u00a0e\u0301\u2028\u212b\u0085\u2029"
	for source, want := range map[string]string{
		"k: 'a@b'":                                  "a@b",
		`k: "@"`:                                    "@",
		`{"k": "\ud83d\ude00\"@\\"}`:                "😀\"@\\",
		"k:\u00a0'it''s@' #\u2028'":                 "it's@",
		"{é: 'é',\u00a0k:\u00a0'@'}":                "@",
		"j: &a # it's\n  !!str '@'\nk: *a":          "@",
		"k: 'a@\r\n  b'":                            "a@ b",
		`k: "\U000F0000@"`:                          "\U000F0000@",
		"k: |\n\n\u00a0\u00a0a@\n\n   @\nj:\u00a01": "\na@\n\n @\n",
		"k: >-\n  a@\n  b":                          "a@ b",
		"k: |1\n  a\n @":                            " a\n@",
		"j: |\nk:\u00a0a":                           "a",
		"k: a\u00a0e\u0301":                         "a é",
	} {
		source, want = strings.ReplaceAll(source, "@", odd), strings.ReplaceAll(want, "@", odd)
		tree, err := yamldoc.Parse("f", []byte(source))
		if err != nil {
			t.Errorf("%+q: %v", source, err)
		} else if got := tree.Get("k").Text; got != want {
			t.Errorf("%+q: got %+q, want %+q", source, got, want)
		}
	}
	for _, value := range []string{odd, "'" + odd + "'"} {
		if tree, err := yamldoc.ParseFlag("--flag", value); err != nil || tree.Text != odd {
			t.Errorf("flag %+q: got %+v, %v", value, tree, err)
		}
	}
}

func TestFlagsArePlainTextUnlessTheyLookLikeYAML(t *testing.T) {
	for value, want := range map[string]string{
		"2%":            `"2%"`,
		"*lost # again": `"*lost # again"`,
		"[a, b]":        "[a, b]",
		"type: data":    "{type: data}",
		`'[0-9]+'`:      `"[0-9]+"`,
		"null":          "null",
	} {
		tree, err := yamldoc.ParseFlag("--flag", value)
		if err != nil || tree.Flow() != want {
			t.Errorf("%q: got %v, %v; want %s", value, tree, err, want)
		}
	}
}
