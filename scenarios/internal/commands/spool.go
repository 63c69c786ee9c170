package commands

import (
	"errors"
	"os"
)

// spoolBytes is the size at which a spool's file is set aside.
const spoolBytes = 32 << 20

// A spool keeps the latest of an endless output in two files: the one at path,
// and the one before it with ".old" added.
type spool struct {
	path      string
	file      *os.File
	size      int // of the file at path
	rotations int
}

func (s *spool) open() (err error) {
	s.file, err = os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

func (s *spool) close() error { return s.file.Close() }

func (s *spool) write(data []byte) error {
	if s.size+len(data) > spoolBytes {
		if err := errors.Join(s.close(), os.Rename(s.path, s.path+".old"), s.open()); err != nil {
			return err
		}
		s.size = 0
		s.rotations++
	}
	s.size += len(data)
	_, err := s.file.Write(data)
	return err
}

// truncated reports whether the start of the output is in neither file.
func (s *spool) truncated() bool { return s.rotations > 1 }
