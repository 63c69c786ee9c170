package scenarios

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios/internal/commands"
)

// MoveFiles moves the run's Files, if it has any, to a folder that does not exist yet. It leaves
// out sockets and pipes. If the cluster was kept it only copies them, since servers still use them.
func (r *CaseResult) MoveFiles(to string) error {
	from := r.Files
	if from == "" {
		return nil
	}
	if err := copyTree(from, to); err != nil || r.Kept != "" {
		return err
	}
	r.Files = to
	if f := r.Failure; f != nil {
		f.Files, f.Detail = to, strings.ReplaceAll(f.Detail, "kept in "+text.Printable(from), "kept in "+text.Printable(to))
	}
	return commands.Remove(from)
}

// copyTree copies folders, regular files and symbolic links, and goes on after an error.
func copyTree(from, to string) (failed error) {
	_ = filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
		case entry.IsDir():
			err = os.Mkdir(target, 0o700)
		case entry.Type().IsRegular():
			err = copyFile(path, target)
		case entry.Type() == fs.ModeSymlink:
			var link string
			if link, err = os.Readlink(path); err == nil {
				err = os.Symlink(link, target)
			}
		}
		if failed == nil && !errors.Is(err, fs.ErrNotExist) { // a server that still runs may remove its files
			failed = err
		}
		return nil
	})
	return failed
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
