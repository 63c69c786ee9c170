package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/vianet/vianet/internal/base/outfile"
)

// A Target is where a command writes its capture.
type Target struct {
	Path string
	// Text is Lines or JSON, or nil for pcapng.
	Text func(io.Writer) Output
	// Greedy makes a pipe or a terminal lossless, as a regular file always is.
	Greedy bool
	// Log gets the messages for the user.
	Log io.Writer
}

func (t Target) lossless() bool {
	info, err := os.Stat(t.Path)
	return t.Greedy || err != nil || info.Mode().IsRegular()
}

// write opens the target and calls capture with it. It keeps the file if capture succeeds, or lacks only
// its last frames.
func (t Target) write(live bool, capture func(Output) error) error {
	format := t.Text
	if format == nil {
		if outfile.Stdout(t.Path) && term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("pcapng is not for a terminal\n  hint: name a file, or pipe it into 'wireshark -k -i -' or 'tshark -r -'")
		}
		format = Pcapng
	}
	if err := outfile.Check(t.Path, ""); err != nil {
		return err
	}
	file, err := outfile.Create(t.Path)
	if err != nil {
		return err
	}
	defer file.Discard()
	var w io.Writer = file
	if live && t.lossless() {
		w = stallGuard{file}
	}
	err = capture(format(w))
	if err != nil && !errors.Is(err, errSkipped) {
		return err
	}
	return cmp.Or(file.Commit(), err)
}

func (t Target) logf(format string, args ...any) { _, _ = fmt.Fprintf(t.Log, format+"\n", args...) }

func (t Target) logTotals(totals Totals) {
	t.logf("%d captured, %d skipped", totals.Frames, totals.Skipped)
	if totals.Skipped > 0 && !t.lossless() {
		t.logf("  hint: a file gets every frame, and so does a pipe or a terminal with --greedy")
	}
}
