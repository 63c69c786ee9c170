package ui

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/scenarios/search"
)

// SearchProgress shows a search on a terminal as a bar, and elsewhere only its
// milestones. Call done before printing anything else.
func SearchProgress(out *os.File) (show func(search.Progress), done func()) {
	bar := progressbar.NewOptions(-1,
		progressbar.OptionSetWriter(out), progressbar.OptionSetVisibility(term.IsTerminal(int(out.Fd()))),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("runs"), progressbar.OptionSetWidth(20),
		progressbar.OptionClearOnFinish())
	var last search.Progress
	show = func(p search.Progress) {
		switch {
		case p.Stage == search.Passed:
			_, _ = fmt.Fprintln(out, "It passes with no faults.")
			return
		case p.Stage == search.Hunting && last.Stage != p.Stage:
			bar.Describe("hunting")
			if p.Total > 0 {
				bar.ChangeMax(p.Total)
			}
		case p.Stage == search.Shrinking && (last.Stage != p.Stage || last.Total != p.Total):
			if last.Stage != p.Stage {
				bar.Reset()
				bar.ChangeMax(-1)
			}
			bar.Describe("shrinking, " + text.Count(p.Total, "fault") + " left")
		}
		last = p
		_ = bar.Set(p.Done) // a bar that cannot be drawn is no reason to stop
	}
	return show, func() { _ = bar.Clear() }
}
