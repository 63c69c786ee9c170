package outfile

import (
	"os"
	"path/filepath"
)

// stage is written out for Windows, which renameio leaves out.
func (f *File) stage(target string) (err error) {
	f.file, err = os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target))
	f.commit = func() error {
		if err := f.file.Close(); err != nil {
			return err
		}
		return os.Rename(f.file.Name(), target)
	}
	f.discard = func() error {
		_ = f.file.Close() // a commit may have closed it
		return os.Remove(f.file.Name())
	}
	return err
}
