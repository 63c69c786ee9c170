package commands

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/base/output"
	"github.com/vianet/vianet/internal/base/text"
)

const (
	// windowBytes is how much of a command's output a failure holds, and where a longer line is cut.
	windowBytes = 64 << 10
	shownLines  = 10
	shownWidth  = 200 // characters
)

// A log takes a job's standard output and error, over all its starts. It matches the
// output as it arrives, so no verdict depends on what the spool's files still hold.
type log struct {
	// fail is called when the files cannot be written.
	fail func(error)
	pipe *output.Pipe // of the latest start

	mu    sync.Mutex
	spool output.Spool
	lines lineSplitter
	// recent ends with the last windowBytes of the output.
	recent []byte
	// readyPattern is nil once a line has matched it. Until then, line holds the unfinished last line.
	readyPattern *regexp.Regexp
	line         []byte
}

// open returns the file that one start of the job writes to. The log looks there
// for a line that matches readyPattern, if that is set.
func (l *log) open(readyPattern *regexp.Regexp) (file *os.File, err error) {
	l.close()
	l.readyPattern, l.line = readyPattern, nil
	if err := l.spool.Open(); err != nil {
		return nil, storageError(err)
	}
	if l.pipe, file, err = output.NewPipe(l.write); err != nil {
		return nil, errors.Join(err, l.spool.Close())
	}
	return file, nil
}

func (l *log) close() {
	if l.pipe != nil {
		l.pipe.Close()
		l.pipe = nil
		l.lines.flush()
		l.check(l.spool.Close())
	}
}

// detach leaves the process running, and has the cluster store the rest of its output.
func (l *log) detach(process *cluster.Process) error {
	rest := l.pipe.Release()
	defer rest.Close()
	l.pipe = nil
	l.check(l.spool.Close())
	return process.Detach(rest, l.spool.Path)
}

func (l *log) check(err error) {
	if err != nil {
		l.fail(storageError(err))
	}
}

func (l *log) write(data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines.write(data)
	_, err := l.spool.Write(data)
	l.check(err)
	if len(l.recent) > 2*windowBytes {
		l.recent = append(l.recent[:0], l.recent[len(l.recent)-windowBytes:]...)
	}
	l.recent = append(l.recent, data...)
	for piece := range bytes.Lines(data) {
		if l.readyPattern == nil {
			return
		}
		l.line = append(l.line, piece...)
		if piece[len(piece)-1] == '\n' || len(l.line) >= windowBytes {
			l.matchLine()
			l.line = l.line[:0]
		}
	}
}

func (l *log) matchLine() {
	if l.readyPattern != nil && len(l.line) > 0 && l.readyPattern.Match(bytes.TrimRight(l.line, "\r\n")) {
		l.readyPattern = nil
	}
}

// found reports whether a line of this start has matched, even one that has no end yet.
func (l *log) found() bool {
	l.pipe.Flush()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.matchLine()
	return l.readyPattern == nil
}

// drain passes on all that has been written, even a line that has no end yet. It
// reports whether the files have lost the start of the output.
func (l *log) drain() (truncated bool) {
	l.pipe.Flush()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines.flush()
	return l.spool.Truncated()
}

// tail returns the end of the output, or nothing if the job never started.
func (l *log) tail() string {
	l.pipe.Flush()
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.recent[max(len(l.recent)-windowBytes, 0):])
}

// lastLines returns the end of output, safe to print, with each line after a newline.
func lastLines(output string) string {
	output = strings.TrimRight(output, "\r\n")
	if output == "" {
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
