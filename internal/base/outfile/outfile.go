// Package outfile writes a command's output file, whole or not at all.
package outfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vianet/vianet/internal/base/text"
)

// Check returns why path cannot be the output of a command that reads input.
// Call it before the work, so that none is wasted.
func Check(path, input string) error {
	info, err := os.Stat(path)
	switch in, _ := os.Stat(input); {
	case err == nil && info.IsDir():
		return refuse(path, errors.New("it is a folder"))
	case err == nil && info.Mode().IsRegular() && in != nil && os.SameFile(info, in):
		return refuse(path, errors.New("it is the input"))
	case Stream(path):
		return nil
	}
	probe, err := os.CreateTemp(filepath.Dir(target(path)), ".vianet")
	if err != nil {
		return refuse(path, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func refuse(path string, cause error) error {
	return fmt.Errorf("cannot write %s: %w\n  hint: choose another file", text.Printable(path), cause)
}

// Stream reports whether path is a pipe, a device or standard output, which can
// be written to but not replaced.
func Stream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || Stdout(path))
}

// Stdout reports whether path leads to standard output.
func Stdout(path string) bool {
	info, err := os.Stat(path)
	out, outErr := os.Stdout.Stat()
	return err == nil && outErr == nil && os.SameFile(info, out)
}

// Same reports whether two paths lead to one file, which need not exist yet.
func Same(a, b string) bool {
	a, b = target(a), target(b)
	if filepath.Base(a) == filepath.Base(b) {
		a, b = filepath.Dir(a), filepath.Dir(b)
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// target follows symbolic links, also to a file that does not exist yet.
func target(path string) string {
	for range 40 { // as many as Linux follows
		link, err := os.Readlink(path)
		if err != nil {
			break
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(link) {
			link = folder + link
		}
		path = link
	}
	return path
}
