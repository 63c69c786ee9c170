package yamldoc

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
// or a quoted string, and otherwise text as typed, in which # and * mean nothing.
func ParseFlag(flag, value string) (*Node, error) {
	bare := strings.TrimSpace(value)
	if strings.IndexAny(bare, `[{"'`) == 0 || strings.Contains(bare, ": ") || bare == "null" || bare == "" {
		r := reader{source: flag}
		return r.parse([]byte(bare))
	}
	return &Node{Kind: Scalar, Text: strings.Trim(value, " \t\r\n"), At: Place{Source: flag}}, nil
}

// A reader turns one text into a tree.
type reader struct {
	source   string
	numbered bool   // whether places have lines and columns
	lead     string // what was put before the first line
	anchors  map[string]anchor
	values   int // so far, with aliases expanded
}

func (r *reader) place(line, column int) Place {
	if !r.numbered {
		return Place{Source: r.source}
	}
	if line == 1 {
		column -= len(r.lead)
	}
	return Place{r.source, max(line, 1), max(column, 1)}
}

func (r *reader) parse(data []byte) (*Node, error) {
	typed, source := prepare(data)
	if err := r.checkText(source); err != nil {
		return nil, err
	}
	if strings.HasPrefix(source, "{") {
		// Without this prefix the parser buffers every token of the line, in case the whole line is a key.
		r.lead = "--- "
	}
	root, err := r.load(source)
	if root != nil && strings.ContainsAny(typed, oddSpaces) {
		root, err = r.keepQuoted(root, typed, source)
	}
	if err != nil {
		return nil, err
	}
	if root == nil {
		return &Node{At: r.place(1, 1)}, nil
	}
	r.anchors = map[string]anchor{}
	return r.convert(root, 0)
}

// load returns the parser's tree of the one document, or nil if there is none.
func (r *reader) load(source string) (*yaml.Node, error) {
	// The parser counts brackets and indentation apart, so convert has the exact limit.
	depth := loaderlimits.DepthFunc(func(depth int, _ *yaml.DepthContext) error {
		if depth > MaxDepth {
			return errors.New(tooDeep(Place{}).Message)
		}
		return nil
	})
	loader, err := yaml.NewLoader(strings.NewReader(r.lead+source), yaml.WithPlugin(loaderlimits.New(depth), unresolved{}))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, r.syntaxError(source, err)
		}
		switch body := document.Content[0]; {
		case body.Tag == nullTag && body.Value == "": // a "---" with nothing after it
		case root != nil:
			return nil, r.at(body).Errorf("a second YAML document starts here").
				Hintf(`a file holds one; remove the "---" above, or split the file there`)
		default:
			root = body
		}
	}
	return root, nil
}

// unresolved leaves aliases to convert, which can say under what key one is wrong.
type unresolved struct{}

func (u unresolved) NewAliasDataContext(yaml.AliasDataServices) (yaml.AliasDataContext, error) {
	return u, nil
}
func (unresolved) BeginDocument() error                  { return nil }
func (unresolved) EndDocument() error                    { return nil }
func (unresolved) DefineAnchor(string, *yaml.Node) error { return nil }
func (unresolved) ResolveAlias(string) (*yaml.Node, bool, error) {
	return &yaml.Node{Kind: yaml.ScalarNode}, true, nil
}

func (r *reader) syntaxError(source string, err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return r.place(1, 1).Errorf("not valid YAML: %v", err).Hintf("is this the right file?")
	}
	at := r.place(syntax.Mark.Line, syntax.Mark.Column)
	if deep := tooDeep(at); syntax.Message == deep.Message {
		return deep
	}
	// The parser's own words for these mistakes do not name them.
	number := 0
	for line := range strings.Lines(source) {
		number++
		tab := strings.IndexByte(line[:len(line)-len(strings.TrimLeft(line, " \t"))], '\t')
		if tab >= 0 && number == syntax.Mark.Line && !strings.Contains(syntax.ContextMsg, "flow") {
			return r.place(number, tab+1).Errorf("this line is indented with a tab").Hintf("YAML indents with spaces only")
		}
		if number <= syntax.Mark.Line && strings.HasPrefix(strings.TrimLeft(line, " \t"), "// ") {
			return r.place(number, 1).Errorf(`"//" does not start a comment`).Hintf(`write "#", which works in JSON too`)
		}
		if strings.HasPrefix(line, "```") {
			return r.place(number, 1).Errorf("this line is a Markdown fence").Hintf("remove the lines that start with ```")
		}
	}
	problem := at.Errorf("not valid YAML: %s", syntax.Message)
	switch began := r.place(syntax.ContextMark.Line, syntax.ContextMark.Column); {
	case strings.Contains(syntax.Message, "cannot start any token"):
		return problem.Hintf(`quote text that starts with "%%", "@" or a backquote, and a lone "-"`)
	case strings.Contains(syntax.Message, "escape"), strings.Contains(syntax.Message, "hexadecimal"):
		return problem.Hintf(`put text that holds "\" in single quotes`)
	case syntax.ContextMark.Line == 0 || strings.Contains(syntax.ContextMsg, "block"):
	case number < syntax.Mark.Line || strings.Contains(syntax.Message, "end of stream") || strings.Contains(syntax.ContextMsg, "simple key"):
		problem.At = began // of what never ended
	case began.Line < at.Line:
		problem.Message += ", in what starts at " + began.String()
	}
	return problem.Hintf(`check the indentation and brackets, put a space after each ":", and quote text that holds ": "`)
}
