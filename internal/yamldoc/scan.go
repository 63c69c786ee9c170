package yamldoc

import (
	"errors"
	"io"
	"slices"

	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"

	"github.com/vianet/vianet/internal/text"
)

// harmlessTags say what the Go type says already.
var harmlessTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

// A sieve keeps the tokens that make up a file's one document.
type sieve struct {
	tokens    token.Tokens
	outline   outline
	directive int // the line of the last one, such as "%YAML 1.2"
	ended     bool
}

// scan returns the tokens of the source's document, if it is within the limits.
func (r *reader) scan(source string) (token.Tokens, error) {
	var lexer scanner.Scanner
	lexer.Init(source)
	var kept sieve
	for {
		// Any other error comes as a token too, which the parser reports.
		batch, err := lexer.Scan()
		if errors.Is(err, io.EOF) {
			return kept.tokens, nil
		}
		for _, t := range batch {
			if problem := kept.add(t); problem != nil {
				problem.At = r.at(t)
				return nil, problem
			}
		}
	}
}

func (s *sieve) add(t *token.Token) *Error {
	switch {
	case t.Type == token.CommentType || t.Position.Line == s.directive:
		return nil
	case t.Type == token.DirectiveType:
		s.directive = t.Position.Line
		return nil
	case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
		s.ended = len(s.tokens) > 0
		return nil
	case s.ended:
		return Errorf("", "a second YAML document starts here").
			Hintf(`a file holds one; remove the "---" above, or split the file there`)
	case t.Type == token.TagType && slices.Contains(harmlessTags, t.Value):
		return nil
	case t.Type == token.TagType:
		return Errorf("", "the tag %s means nothing here", text.Quote(t.Value)).Hintf(`remove it, or quote text that starts with "!"`)
	case len(s.tokens) == maxTokens:
		return Errorf("", "the file has more than %d keys, values and punctuation marks", maxTokens).
			Hintf("that is the limit; split the file")
	}
	t.Prev, t.Next = nil, nil
	s.tokens.Add(t)
	return s.outline.follow(t)
}
