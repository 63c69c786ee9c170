package commands

import (
	"bytes"
	"unicode/utf8"

	"github.com/vianet/vianet/internal/run/timeline"
	"github.com/vianet/vianet/trace"
)

// A lineSplitter cuts a command's output into lines for the timeline, and holds only the start of a long one.
type lineSplitter struct {
	// take is nil if the run has no timeline.
	take func(line string)
	// The unfinished last line has this start and length.
	start  []byte
	length int
}

func (s *lineSplitter) write(data []byte) {
	if s.take == nil {
		return
	}
	for piece := range bytes.Lines(data) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		s.start = append(s.start, piece[:min(len(piece), trace.MaxLine+utf8.UTFMax-len(s.start))]...)
		s.length += len(piece)
		if ended {
			s.endLine()
		}
	}
}

// flush ends a last line that has no newline.
func (s *lineSplitter) flush() {
	if s.length > 0 {
		s.endLine()
	}
}

func (s *lineSplitter) endLine() {
	s.take(timeline.Line(string(s.start), s.length))
	s.start, s.length = s.start[:0], 0
}
