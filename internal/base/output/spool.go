package output

import (
	"errors"
	"io"
	"os"
)

// spoolBytes is the size at which a Spool's file is set aside.
const spoolBytes = 32 << 20

// A Spool keeps the latest of an endless output in two files: the one at Path,
// and the one before it with ".old" added.
type Spool struct {
	Path      string
	file      *os.File
	size      int64 // of the file at Path
	rotations int
}

// Open comes before Write. It keeps what the file holds already.
func (s *Spool) Open() (err error) {
	if s.file, err = os.OpenFile(s.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		s.size, err = s.file.Seek(0, io.SeekEnd)
	}
	return err
}

// Close closes the file. The Spool may be opened again.
func (s *Spool) Close() error { return s.file.Close() }

func (s *Spool) Write(data []byte) (int, error) {
	if s.size+int64(len(data)) > spoolBytes {
		if err := errors.Join(s.Close(), os.Rename(s.Path, s.Path+".old"), s.Open()); err != nil {
			return 0, err
		}
		s.rotations++
	}
	s.size += int64(len(data))
	return s.file.Write(data)
}

// Truncated reports whether the start of the output is in neither file.
func (s *Spool) Truncated() bool { return s.rotations > 1 }
