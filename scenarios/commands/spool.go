package commands

import (
	"io"
	"os"
	"sync"
)

// spoolBytes is the size at which a spool's file is set aside.
const spoolBytes = 32 << 20

// A spool keeps the latest of an endless output in two files: the one at path,
// and the one before it with ".old" added. Offsets count from the start of the output.
type spool struct {
	path string

	mu   sync.Mutex
	file *os.File
	// The old file holds the output from oldStart to start, and the other from there to end.
	oldStart, start, end int64
}

func (s *spool) open() (err error) {
	s.file, err = os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

func (s *spool) close() { _ = s.file.Close() }

// write drops what it cannot store, since a full disk must not stall the command.
func (s *spool) write(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end-s.start+int64(len(data)) > spoolBytes {
		if os.Rename(s.path, s.path+".old") != nil {
			return
		}
		s.close()
		s.oldStart, s.start = s.start, s.end
		_ = s.open() // or else writes fail
	}
	n, _ := s.file.Write(data)
	s.end += int64(n)
}

func (s *spool) size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end
}

// read returns up to windowBytes from an offset, or from the oldest that is still
// kept, and which offset that was.
func (s *spool) read(from int64) (window []byte, at int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at = max(from, s.oldStart); at < s.start {
		window, err = readAt(s.path+".old", at-s.oldStart, windowBytes)
	}
	if err != nil {
		return nil, at, err
	}
	rest, err := readAt(s.path, max(at-s.start, 0), windowBytes-len(window))
	return append(window, rest...), at, err
}

func readAt(path string, offset int64, most int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, int64(most)))
}
