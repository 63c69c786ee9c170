package yamldoc

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/vianet/vianet/internal/text"
)

// Parse reads the one YAML document of a file, and resolves its aliases and
// merge keys. A file with no document gives a Null node.
func Parse(filename string, data []byte) (*Node, error) {
	r := reader{source: filename, numbered: true}
	if len(data) > int(MaxFileSize) {
		return nil, Place{Source: filename}.Errorf("the file is larger than %s", MaxFileSize).
			Hintf("that is the limit; is this the right file?")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, Place{Source: filename}.Errorf("%v", err).Hintf("save the file as UTF-8")
	}
	return r.parse(data)
}

// ParseFlag reads the value of a flag. It is YAML if it looks like a list, a map
// or a quoted string, and otherwise plain text, in which # and * mean nothing.
func ParseFlag(flag, value string) (*Node, error) {
	value = strings.TrimSpace(value)
	if strings.IndexAny(value, `[{"'`) == 0 || strings.Contains(value, ": ") || value == "null" || value == "" {
		r := reader{source: flag}
		return r.parse([]byte(value))
	}
	return scalar(value, Place{Source: flag}), nil
}

// A reader turns one text into a tree.
type reader struct {
	source   string
	numbered bool // whether places have lines and columns
	anchors  map[string]anchor
	values   int // so far, with aliases expanded
}

type anchor struct {
	node   *Node
	values int
}

func (r *reader) place(line, column int) Place {
	if !r.numbered {
		return Place{Source: r.source}
	}
	return Place{r.source, line, column}
}

func (r *reader) at(t *token.Token) Place {
	if t == nil || t.Position == nil {
		return r.place(1, 1)
	}
	return r.place(t.Position.Line, t.Position.Column)
}

// plainSpacing mends line ends, which the lexer would miscount, and the no-break
// spaces of text that was copied from a web page.
var plainSpacing = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")

// scalar composes accents, so that names that look the same are the same.
func scalar(s string, at Place) *Node { return &Node{Kind: Scalar, Text: norm.NFC.String(s), At: at} }

func (r *reader) parse(data []byte) (*Node, error) {
	source := plainSpacing.Replace(string(data))
	if err := r.checkEncoding(source); err != nil {
		return nil, err
	}
	tokens, err := r.scan(source)
	if err != nil {
		return nil, err
	}
	if len(tokens) == 0 {
		return &Node{At: r.place(1, 1)}, nil
	}
	// Repeated keys get a better message from mapping.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, r.syntaxError(source, err)
	}
	r.anchors = map[string]anchor{}
	return r.convert(file.Docs[0].Body)
}

func (r *reader) checkEncoding(source string) error {
	line, column := 1, 0
	for i, c := range source {
		column++
		if c == '\n' {
			line, column = line+1, 0
		} else if c == 0 || c == utf8.RuneError && !strings.HasPrefix(source[i:], string(utf8.RuneError)) {
			return r.place(line, column).Errorf("byte 0x%02x is not UTF-8 text", source[i]).Hintf("save the file as UTF-8")
		}
	}
	return nil
}

func (r *reader) syntaxError(source string, err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return r.place(1, 1).Errorf("not valid YAML: %v", err)
	}
	// The parser's own words for these two mistakes do not name them.
	number := 0
	for line := range strings.Lines(source) {
		number++
		tab := strings.IndexByte(line[:len(line)-len(strings.TrimLeft(line, " \t"))], '\t')
		if tab >= 0 && number == syntax.GetToken().Position.Line {
			return r.place(number, tab+1).Errorf("this line is indented with a tab").Hintf("YAML indents with spaces only")
		}
		if strings.HasPrefix(line, "```") {
			return r.place(number, 1).Errorf("this line is a Markdown fence").Hintf("remove the lines that start with ```")
		}
	}
	return r.at(syntax.GetToken()).Errorf("not valid YAML: %s", syntax.GetMessage()).
		Hintf(`check the indentation and brackets, put a space after each ":", and quote text that holds ": "`)
}

func (r *reader) convert(node ast.Node) (*Node, error) {
	at := r.at(node.GetToken())
	r.values += 1 + len(node.GetToken().Value)/bytesPerValue
	switch node := node.(type) {
	case *ast.MappingNode:
		return r.mapping(node)
	case *ast.SequenceNode:
		list := &Node{Kind: List, At: at, Items: make([]*Node, len(node.Values))}
		for i, item := range node.Values {
			var err error
			if list.Items[i], err = r.convert(item); err != nil {
				return nil, Under(Index(i), err)
			}
		}
		return list, nil
	case *ast.AnchorNode:
		before := r.values
		value, err := r.convert(node.Value)
		r.anchors[node.Name.GetToken().Value] = anchor{value, r.values - before}
		return value, err
	case *ast.AliasNode:
		return r.alias(node.Value.GetToken().Value, at)
	case *ast.MappingKeyNode:
		return r.convert(node.Value)
	case *ast.LiteralNode:
		return r.convert(node.Value)
	case *ast.NullNode:
		if node.Token.Type == token.ImplicitNullType {
			return &Node{At: at}, nil
		}
		return &Node{At: at, Text: node.Token.Value}, nil
	}
	return scalar(node.GetToken().Value, at), nil
}

func (r *reader) alias(name string, at Place) (*Node, error) {
	target, ok := r.anchors[name]
	if !ok {
		return nil, at.Errorf("no anchor %s ends before this alias", text.Quote(name)).
			Hintf(`define it above with "&", or quote text that starts with "*"`)
	}
	if r.values += target.values; r.values > maxValues {
		return nil, at.Errorf("aliases expand the file to more than %d values", maxValues).
			Hintf("that is the limit; do aliases refer to lists of aliases?")
	}
	return target.node, nil
}

func (r *reader) mapping(node *ast.MappingNode) (*Node, error) {
	result := &Node{Kind: Map, At: r.at(node.GetToken()), Entries: make([]Entry, 0, len(node.Values))}
	if !node.IsFlowStyle && len(node.Values) > 0 {
		result.At = r.at(node.Values[0].Key.GetToken())
	}
	seen := map[string]int{}
	var merged []*Node
	for _, pair := range node.Values {
		key, err := r.convert(pair.Key)
		if err != nil {
			return nil, err
		}
		value, err := r.convert(pair.Value)
		if err != nil {
			return nil, Under(key.Text, err)
		}
		switch first, repeated := seen[strings.ToLower(key.Text)]; {
		case repeated:
			return nil, repeatedKey(key, result.Entries[first].At)
		case !pair.Key.IsMergeKey():
			seen[strings.ToLower(key.Text)] = len(result.Entries)
			result.Entries = append(result.Entries, Entry{key.Text, key.At, value})
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	// A map's own keys beat merged ones, and earlier merges beat later ones.
	for _, other := range merged {
		if other.Kind != Map {
			return nil, other.At.Errorf(`"<<" merges only keys and values`).Hintf("give it an alias of a map, as in <<: *defaults")
		}
		for _, entry := range other.Entries {
			if _, have := seen[strings.ToLower(entry.Key)]; !have {
				seen[strings.ToLower(entry.Key)] = len(result.Entries)
				result.Entries = append(result.Entries, entry)
			}
		}
	}
	return result, nil
}

func repeatedKey(key *Node, first Place) error {
	err := key.At.Errorf("the key is repeated").Hintf("keep one of the two")
	if first.Line > 0 {
		err.Hint += "; the first is at " + first.String()
	}
	return Under(key.Text, err)
}
