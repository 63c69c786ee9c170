package scenarios

import (
	"path/filepath"

	"github.com/vianet/vianet/internal/base/outfile"
)

// folderOf returns the folder of a file with symbolic links resolved, so that ".." is safe to apply to it.
// For a pipe it returns the working directory.
func folderOf(path string) (string, error) {
	folder, _ := filepath.Split(path)
	if outfile.Stream(path) || path == "/dev/stdin" {
		folder = ""
	}
	here, err := filepath.Abs("")
	if err != nil {
		return "", err
	}
	return realPath(here, folder), nil
}

// realPath returns where path leads from a folder or, if it does not exist, where it seems to.
func realPath(from, path string) string {
	if !filepath.IsAbs(path) {
		path = from + string(filepath.Separator) + path
	}
	if found, err := filepath.EvalSymlinks(path); err == nil {
		return found
	}
	return filepath.Clean(path)
}

// workDir returns the working directory of the case's commands.
func (c Case) workDir() (dir string, err error) {
	if c.Folder == "" {
		c.Folder, err = filepath.Abs("")
	}
	return realPath(c.Folder, c.Workload.Dir), err
}

// dirFrom returns the "dir" to write in a file at path so that it finds the commands of the case. It is
// relative, so that the file and the commands can move together, unless the original was absolute or path
// is a stream.
func (c Case) dirFrom(path string) (string, error) {
	dir, err := c.workDir()
	if err != nil || filepath.IsAbs(c.Workload.Dir) || outfile.Stream(path) {
		return dir, err
	}
	folder, err := folderOf(path)
	if err != nil || folder == dir {
		return "", err
	}
	return filepath.Rel(folder, dir)
}
