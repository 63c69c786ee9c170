package commands

import (
	"bytes"
	"os"
	"regexp"
	"strings"

	"github.com/vianet/vianet/internal/text"
)

const (
	// windowBytes is the most of a command's output that is in memory at once.
	windowBytes = 64 << 10
	shownLines  = 10
	shownWidth  = 200 // characters
)

// A log takes a job's standard output and error, over all its starts.
type log struct {
	spool spool
	pipe  *pipe // of the latest start
	// searched is the start of the first line that find has not ruled out.
	searched int64
}

// open returns the output for a start of the job. What earlier ones printed will not be found.
func (l *log) open() (output *os.File, err error) {
	l.close()
	l.searched = l.spool.size()
	l.pipe, output, err = newPipe(&l.spool)
	return output, err
}

func (l *log) close() {
	l.pipe.close()
	l.pipe = nil
}

// find reports whether a line matches, even one that has no end yet.
func (l *log) find(pattern *regexp.Regexp) (bool, error) {
	l.pipe.flush()
	// The size is read once, or a command that prints without a pause would keep this here.
	var err error
	for size, more := l.spool.size(), true; more; {
		var window []byte
		window, l.searched, err = l.spool.read(l.searched)
		more = len(window) == windowBytes && l.searched+windowBytes < size
		for line := range bytes.Lines(window) {
			if pattern.Match(bytes.TrimRight(line, "\r\n")) {
				return true, nil
			}
			if line[len(line)-1] == '\n' || len(line) == windowBytes {
				l.searched += int64(len(line))
			}
		}
	}
	return false, err
}

// tail returns the end of the output, or nothing if the job never started.
func (l *log) tail() string {
	l.pipe.flush()
	window, _, _ := l.spool.read(l.spool.size() - windowBytes) // the failure matters more than its output
	return string(window)
}

// lastLines returns the end of output, safe to print, with each line after a newline.
func lastLines(output string) string {
	if output = strings.TrimRight(output, "\r\n"); output == "" {
		return ""
	}
	var shown strings.Builder
	lines := strings.Split(output, "\n")
	for _, line := range lines[max(len(lines)-shownLines, 0):] {
		line = strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", " ")
		shown.WriteString("\n| " + text.Printable(text.Shorten(line, shownWidth)))
	}
	return shown.String()
}
