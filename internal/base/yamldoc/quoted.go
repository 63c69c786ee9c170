package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	blockStyles  = yaml.LiteralStyle | yaml.FoldedStyle
	quotedStyles = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | blockStyles

	firstPrivateRune = 0xF0000
)

// keepQuoted takes the tree of a text whose odd spaces were made plain, and returns
// one whose quoted and block scalars have them as typed. The parser cannot read them
// itself, so it reads the text again with private-use characters in their places.
func (r *reader) keepQuoted(root *yaml.Node, typed, spaced string) (*yaml.Node, error) {
	original, source := []rune(typed), runes(spaced)
	lineStarts := []int{0}
	for i, c := range source {
		if c == '\n' {
			lineStarts = append(lineStarts, i+1)
		}
	}
	placeholders, restore := choosePlaceholders(root)
	protected := slices.Clone(source)
	protect := func(from, to int) {
		for i := from; i < to; i++ {
			if standIn, odd := placeholders[original[i]]; odd {
				protected[i] = standIn
			}
		}
	}
	eachScalar(root, func(node *yaml.Node) {
		if node.Style&quotedStyles == 0 {
			return
		}
		start := lineStarts[node.Line-1] + node.Column - 1
		if node.Line == 1 {
			start -= len(r.lead)
		}
		if node.Style&blockStyles != 0 {
			source.blockLines(start, node.Value, protect)
		} else {
			protect(source.quoted(start))
		}
	})
	root, err := r.load(string(protected))
	if err == nil {
		eachScalar(root, func(node *yaml.Node) { node.Value = restore.Replace(node.Value) })
	}
	return root, err
}

// choosePlaceholders gives each odd space a character that no scalar holds.
func choosePlaceholders(root *yaml.Node) (placeholders map[rune]rune, restore *strings.Replacer) {
	used := map[rune]bool{}
	eachScalar(root, func(node *yaml.Node) {
		for _, c := range node.Value {
			used[c] = true
		}
	})
	placeholders = map[rune]rune{}
	var pairs []string
	next := rune(firstPrivateRune)
	for _, odd := range oddSpaces {
		for used[next] {
			next++
		}
		placeholders[odd], used[next] = next, true
		pairs = append(pairs, string(next), string(odd))
	}
	return placeholders, strings.NewReplacer(pairs...)
}

func eachScalar(node *yaml.Node, visit func(*yaml.Node)) {
	if node.Kind == yaml.ScalarNode {
		visit(node)
	}
	for _, child := range node.Content {
		eachScalar(child, visit)
	}
}

// runes is a valid document, indexed as the parser counts columns.
type runes []rune

// lineEnd returns where the line that holds i ends.
func (s runes) lineEnd(i int) int {
	for i < len(s) && s[i] != '\n' {
		i++
	}
	return i
}

// indicator skips a scalar's anchor, tag and comments, up to one of the given characters.
func (s runes) indicator(i int, characters string) int {
	for ; i < len(s) && !strings.ContainsRune(characters, s[i]); i++ {
		if s[i] == '#' {
			i = s.lineEnd(i)
		}
	}
	return i
}

// quoted returns the range between the quotes of the scalar that starts at start.
func (s runes) quoted(start int) (from, to int) {
	opening := s.indicator(start, `'"`)
	for to = opening + 1; to < len(s); to++ {
		switch quote := s[opening]; {
		case quote == '"' && s[to] == '\\', quote == '\'' && s[to] == quote && to+1 < len(s) && s[to+1] == quote:
			to++
		case s[to] == quote:
			return opening + 1, to
		}
	}
	return 0, 0
}

// blockLines visits each line, without its indentation, of the block scalar that
// starts at start and has the given value.
func (s runes) blockLines(start int, value string, visit func(from, to int)) {
	text := strings.TrimLeft(value, " \n")
	if text == "" {
		return
	}
	// The spaces that the first line of text has kept are not indentation.
	blank := value[:len(value)-len(text)]
	kept := len(blank) - len(strings.TrimRight(blank, " "))
	indent := -1
	for line := s.lineEnd(s.indicator(start, "|>")) + 1; line < len(s); line = s.lineEnd(line) + 1 {
		spaces := slices.IndexFunc(s[line:s.lineEnd(line)], func(c rune) bool { return c != ' ' })
		switch {
		case spaces < 0:
		case indent < 0:
			indent = spaces - kept
		case spaces < indent:
			return
		}
		if indent >= 0 {
			visit(line+indent, s.lineEnd(line))
		}
	}
}
