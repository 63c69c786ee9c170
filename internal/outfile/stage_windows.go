package outfile

import "os"

// stage writes in place, as Windows cannot replace a file at one stroke.
func (f *File) stage(target string) (err error) {
	f.file, err = os.Create(target)
	f.commit = f.file.Close
	f.discard = func() error {
		if err := f.file.Close(); err != nil {
			return err // it has been committed
		}
		return os.Remove(target)
	}
	return err
}
