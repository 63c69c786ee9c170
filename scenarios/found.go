package scenarios

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/node"
)

const (
	longestDetail = 200         // characters
	blanks        = " \t\n\f\r" // those that \s matches
)

// Found describes a failure well enough to know it again: by its kind, its
// command, its exit status and its output. Node and Detail are for people, since
// they can differ between drivers, and change as faults are taken away.
type Found struct {
	Kind    node.Kind      `json:"kind" file:"required" help:"the kind of failure"`
	Node    string         `json:"node,omitzero" help:"the node that fails"`
	Command string         `json:"command,omitzero" help:"the command that failed"`
	Status  int            `json:"status,omitzero" file:"nonzero" help:"the command's exit status, or 128 plus its signal"`
	Output  *regexp.Regexp `json:"output,omitzero" help:"a regular expression, looked for in the failure's detail and output"`
	Detail  string         `json:"detail,omitzero" help:"what the failure said"`
}

// Matches reports whether failure, which may be nil, is the one that was found.
func (f *Found) Matches(failure *node.Failure) bool {
	return failure != nil && f.expect().matches(failure) && (f.Command == "" || f.Command == failure.Command)
}

var statusInDetail = regexp.MustCompile(` exited with status (\d+)$`)

func (f *Found) expect() Expect {
	e := Expect{Fail: true, Kind: f.Kind, Status: f.Status, Output: f.Output}
	// The first release wrote the status only into the detail.
	if said := statusInDetail.FindStringSubmatch(f.Detail); said != nil && f.Kind == node.Exit && f.Status == 0 {
		e.Status, _ = strconv.Atoi(said[1])
	}
	return e
}

// FoundAs describes a failure of c. Its output pattern is the one that c knows
// the failure by, or else one made from what the failure said.
func (c Case) FoundAs(failure *node.Failure) *Found {
	detail, _, _ := strings.Cut(failure.Detail, "\n")
	found := &Found{
		Kind: failure.Kind, Node: failure.Node, Command: failure.Command, Status: failure.Status,
		Detail: text.Shorten(detail, longestDetail),
	}
	if c.Found != nil && c.Found.Matches(failure) {
		found.Output = c.Found.Output
	}
	if c.Expect.matches(failure) {
		found.Output = cmp.Or(found.Output, c.Expect.Output)
	}
	if c.Hunt != nil && c.Hunt.Counts(failure) {
		found.Output = cmp.Or(found.Output, c.Hunt.Output)
	}
	if line := c.distinguishingLine(failure); found.Output == nil && strings.TrimSpace(line) != "" {
		found.Output = patternOf(line, nodeNames(c.Topology.Nodes))
	}
	return found
}

// distinguishingLine returns the line that tells a failure from others of its
// kind, or nothing if the kind says it all.
func (c Case) distinguishingLine(failure *node.Failure) string {
	detail, _, _ := strings.Cut(failure.Detail, "\n")
	switch failure.Kind {
	case node.Exit:
		if failure.Command == "" {
			return detail
		}
		printed := strings.TrimRight(failure.Output, blanks)
		return printed[strings.LastIndexByte(printed, '\n')+1:]
	case node.Error, node.Panic:
		return detail
	case node.Signal, node.Timeout, node.Deadlock, node.Stuck, node.ConnectTimeout, node.ConnectionLost:
		return "" // the words depend on who noticed, and on how far the run had come
	}
	if c.Workload.Name != "" {
		return "" // a built-in workload has a kind for each of its bugs
	}
	return detail
}

var (
	// A token is a word, a number with its sign and unit, a run of blanks, or any other character.
	token = regexp.MustCompile(`-?[\pL\d_]+(?:[.-][\pL\d_]+)*|[ \t]+|(?s:.)`)
	// varying matches the tokens that differ from run to run: numbers, IDs and the names in dates.
	varying = regexp.MustCompile(`\d|^(Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(tember)?|Oct(ober)?|` +
		`(Nov|Dec)(ember)?|(Mon|Fri|Sun)(day)?|Tue(sday)?|Wed(nesday)?|Thu(rsday)?|Sat(urday)?|AM|PM)$`)
	// absolutePath matches a name that may be temporary, or differ on another machine.
	absolutePath = regexp.MustCompile(`(^|[ \t"'(\[=])(?:/[\pL\d_.-]+){2,}`)
	// maskedList is several masked tokens in a row, whose number may differ too.
	maskedList = regexp.MustCompile(`\\S\+(?:(?:,|:|/| \+?)+\\S\+)+`)
)

// patternOf returns a pattern for lines that differ from this one only in their
// numbers, absolute paths and the names of nodes.
func patternOf(line string, nodes []string) *regexp.Regexp {
	const mask = `\S+`
	var parts []string
	start, end, length := `(?m)^`, `\s*$`, 0
	line = string([]rune(strings.TrimRight(line, blanks)))
	if i := strings.LastIndexByte(line, '\r'); i >= 0 {
		start, line = `(?m)(^|\r)`, line[i+1:] // a progress meter wrote the rest, any number of times
	}
	words := token.FindAllString(absolutePath.ReplaceAllString(line, "${1}0"), -1) // masked as a number is
	for _, word := range words {
		length += len(word)
		if length > longestDetail && len(parts) > 0 {
			end = ""
			break
		}
		counted := len(parts) >= 2 && parts[len(parts)-2] == mask
		switch {
		case varying.MatchString(word) || slices.Contains(nodes, word) || len(word) > longestDetail:
			word = mask
		case strings.Trim(word, " ") == "":
			word = " +"
		case counted && len(word) > 3:
			word = quoteMeta(strings.TrimSuffix(word, "s")) + "s?" // "1 write", "2 writes"
		default:
			word = quoteMeta(word)
		}
		parts = append(parts, word)
	}
	for i := range parts {
		// Only the padding beside a number varies.
		if parts[i] == " +" && !slices.Contains(parts[max(i-1, 0):min(i+2, len(parts))], mask) && words[i] == " " {
			parts[i] = " "
		}
	}
	return regexp.MustCompile(start + maskedList.ReplaceAllLiteralString(strings.Join(parts, ""), ".+") + end)
}

// quoteMeta also escapes the characters that an editor would hide or change.
func quoteMeta(s string) string {
	var quoted strings.Builder
	for _, r := range regexp.QuoteMeta(s) {
		if unicode.IsPrint(r) && !unicode.IsMark(r) {
			quoted.WriteRune(r)
		} else {
			fmt.Fprintf(&quoted, `\x{%x}`, r)
		}
	}
	return quoted.String()
}
