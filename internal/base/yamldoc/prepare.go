package yamldoc

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// oddSpaces come with text that was copied from a web page, and are plain spaces
// outside quotes. The parser would end a line, and so a comment, at the last three,
// where an editor shows none.
const oddSpaces = "\u00a0\u0085\u2028\u2029"

var plainLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// plainSpaces leaves bytes that are not UTF-8 as they are, which strings.Map would not.
func plainSpaces(s string) string {
	for _, odd := range oddSpaces {
		s = strings.ReplaceAll(s, string(odd), " ")
	}
	return s
}

var (
	// The parser reads YAML 1.2, but not a file that says so.
	versionDirective = regexp.MustCompile(`\A((?:[ \t]*(?:#.*)?\n)*%YAML[ \t]+1\.)2`)
	// Nor does it join the two escapes that JSON needs for an emoji.
	surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)
)

// prepare returns the text with the same lines, both with its odd spaces and as the
// parser needs it. The two have the same number of characters.
func prepare(data []byte) (typed, spaced string) {
	typed = joinSurrogates(plainLineEnds.Replace(string(data)))
	return typed, versionDirective.ReplaceAllString(plainSpaces(typed), "${1}1")
}

func joinSurrogates(source string) string {
	if !strings.Contains(source, `\u`) || !json.Valid([]byte(plainSpaces(source))) {
		return source
	}
	return surrogatePair.ReplaceAllStringFunc(source, func(escapes string) string {
		var joined string
		_ = json.Unmarshal([]byte(`"`+escapes+`"`), &joined) // the whole is valid
		return strings.Trim(strconv.QuoteToASCII(joined), `"`)
	})
}

// checkText refuses what is not text, with its place, and what would make too
// large a tree, before that is built.
func (r *reader) checkText(source string) error {
	line, column := 1, 0
	var size sizeCheck
	for i, c := range source {
		column++
		switch problem := size.add(c); {
		case problem != nil:
			problem.At = r.place(line, column)
			return problem.Hintf("that is the limit; split the file")
		case c == '\n':
			line, column = line+1, 0
		case c == 0 || c == utf8.RuneError && !strings.HasPrefix(source[i:], string(utf8.RuneError)):
			return r.place(line, column).Errorf("byte 0x%02x is not UTF-8 text", source[i]).Hintf("save the file as UTF-8")
		case c < ' ' && c != '\t', c == 0xFFFE, c == 0xFFFF:
			return r.place(line, column).Errorf("YAML does not allow the character %U", c).Hintf(`remove it, or write "\u%04x" in double quotes`, c)
		}
	}
	return r.checkLists(source)
}

func (r *reader) checkLists(source string) error {
	var lists listCheck
	number := 0
	for line := range strings.Lines(source) {
		number++
		if column := lists.add(line); column > 0 {
			return tooLong(r.place(number, column))
		}
	}
	return nil
}
