package yamldoc

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	lineWidth = 132
	// itemWidth lets each rule of a recording keep to one line.
	itemWidth = 240
)

// Flow returns n as YAML on one line, safe to print.
func (n *Node) Flow() string {
	return n.join(", ", ": ", func(n *Node) string {
		if isPlain(n) {
			return n.Text
		}
		return strconv.Quote(n.Text) // Go's escapes are all YAML's too
	})
}

// MarshalJSON returns n as JSON, which [Parse] reads as it does the YAML.
func (n *Node) MarshalJSON() ([]byte, error) {
	return []byte(n.join(",", ":", func(n *Node) string {
		if n.bare && json.Valid([]byte(n.Text)) {
			return n.Text
		}
		return quoteJSON(n.Text)
	})), nil
}

// quoteJSON escapes all that is not printable, where encoding/json would leave
// some control characters raw.
func quoteJSON(s string) string {
	quoted := []byte{'"'}
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			quoted = append(quoted, '\\', byte(r))
		case strconv.IsPrint(r):
			quoted = utf8.AppendRune(quoted, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				quoted = fmt.Appendf(quoted, `\u%04x`, unit)
			}
		}
	}
	return string(append(quoted, '"'))
}

func (n *Node) join(comma, colon string, spell func(*Node) string) string {
	var parts []string
	switch n.Kind {
	case Null:
		return "null"
	case Scalar:
		return spell(n)
	case List:
		for _, item := range n.Items {
			parts = append(parts, item.join(comma, colon, spell))
		}
		return "[" + strings.Join(parts, comma) + "]"
	case Map, Patch:
	}
	for _, entry := range n.Entries {
		parts = append(parts, spell(&Node{Text: entry.Key})+colon+entry.Value.join(comma, colon, spell))
	}
	return "{" + strings.Join(parts, comma) + "}"
}

var plainText = regexp.MustCompile(`^\pL[\pL\pN_./()%=+;-]*( [\pL\pN_./()%=+;][\pL\pN_./()%=+;-]*)*$`)

// keywords are not text to a reader of YAML 1.1.
var keywords = strings.Fields("null Null NULL true True TRUE false False FALSE y Y yes Yes YES n N no No NO on On ON off Off OFF")

// isPlain reports whether every YAML reader takes the scalar n as it is meant
// without quotes, even inside brackets.
func isPlain(n *Node) bool {
	return n.bare || plainText.MatchString(n.Text) && !slices.Contains(keywords, n.Text) && !strings.Contains(n.Text, "- ") &&
		norm.NFC.IsNormalString(n.Text)
}

// Block returns the map n as a file: a line for each key, and for each item of
// a list of maps. A map too long for its line gets a line for each key as well.
func (n *Node) Block() []byte {
	var out strings.Builder
	n.writeBlock(&out, "", "")
	return []byte(out.String())
}

// writeBlock starts the first line with lead and the others with indent.
func (n *Node) writeBlock(out *strings.Builder, lead, indent string) {
	for _, item := range n.Items {
		if line := indent + "- " + item.Flow(); len(line) <= itemWidth || item.Kind != Map {
			out.WriteString(line + "\n")
		} else {
			item.writeBlock(out, indent+"- ", indent+"  ")
		}
	}
	for _, entry := range n.Entries {
		out.WriteString(lead + (&Node{Kind: Scalar, Text: entry.Key}).Flow() + ":")
		value := entry.Value
		isTable := len(value.Items) > 0 && value.Items[0].Kind == Map
		if isTable || len(value.Entries) > 0 && len(lead)+len(entry.Key)+len(": ")+len(value.Flow()) > lineWidth {
			out.WriteString("\n")
			value.writeBlock(out, indent+"  ", indent+"  ")
		} else {
			out.WriteString(" " + value.Flow() + "\n")
		}
		lead = indent
	}
}
