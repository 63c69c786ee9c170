package outfile

import (
	"errors"
	"io/fs"
	"os"
	"sync"
)

// A File is an output that is written bit by bit. A regular file appears at
// Commit, whole; a stream gets each Write at once.
type File struct {
	path            string
	file            *os.File
	commit, discard func() error
}

// staged holds the temporary files of outputs that have not been discarded.
var staged = struct {
	sync.Mutex
	files map[*File]struct{}
}{files: map[*File]struct{}{}}

// Abandon discards every regular file, for a process that is about to exit
// without running its deferred calls. No file can be started or ended after it.
func Abandon() {
	staged.Lock()
	for f := range staged.files {
		_ = f.discard()
	}
}

// Create starts to replace the file, or the one that it is a symbolic link to.
// The caller defers Discard.
func Create(path string) (*File, error) {
	f := &File{path: path}
	var err error
	switch {
	case Stdout(path):
		// Opening it again would start at the top of a file.
		f.file, f.commit = os.Stdout, func() error { return nil }
		f.discard = f.commit
	case Stream(path):
		f.file, err = os.OpenFile(path, os.O_WRONLY, 0)
		f.commit, f.discard = f.file.Close, f.file.Close
	default:
		staged.Lock()
		defer staged.Unlock()
		if err = f.stage(target(path)); err == nil {
			staged.files[f] = struct{}{}
		}
	}
	if err != nil {
		return nil, f.explain(err)
	}
	return f, nil
}

func (f *File) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	return n, f.explain(err)
}

// Commit ends the file.
func (f *File) Commit() error {
	staged.Lock()
	defer staged.Unlock()
	return f.explain(f.commit())
}

// Discard leaves a regular file as it was, unless Commit has succeeded.
func (f *File) Discard() {
	staged.Lock()
	defer staged.Unlock()
	delete(staged.files, f)
	_ = f.discard()
}

// explain makes an error name the user's file rather than the temporary one.
func (f *File) explain(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return refuse(f.path, cause.Err)
	}
	return err
}

// Write is Create for data that is all there.
func Write(path string, data []byte) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Discard()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Commit()
}
