package yamldoc

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/token"
)

const lineWidth = 132

// Flow returns n as YAML on one line, safe to print.
func (n *Node) Flow() string {
	return n.join(", ", ": ", func(scalar *Node) string {
		if isPlain(scalar) {
			return scalar.Text
		}
		return strconv.Quote(scalar.Text) // Go's escapes are all YAML's too
	})
}

// MarshalJSON returns n as JSON, which [Parse] reads as it does the YAML.
func (n *Node) MarshalJSON() ([]byte, error) {
	return []byte(n.join(",", ":", func(scalar *Node) string {
		if scalar.bare && json.Valid([]byte(scalar.Text)) {
			return scalar.Text
		}
		quoted, _ := json.Marshal(scalar.Text) // a string always can be
		return string(quoted)
	})), nil
}

func (n *Node) join(comma, colon string, spell func(scalar *Node) string) string {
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

// isPlain reports whether every YAML reader takes the scalar as it is meant
// without quotes, even inside brackets.
func isPlain(scalar *Node) bool {
	return scalar.bare || plainText.MatchString(scalar.Text) && !token.IsNeedQuoted(scalar.Text)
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
		if line := indent + "- " + item.Flow(); len(line) <= lineWidth || item.Kind != Map {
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
