package cli

import (
	"fmt"
	"os"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios/search"
)

// SearchProgress shows a search on a terminal as a bar, and elsewhere only its
// milestones. Call done before printing anything else.
func SearchProgress(out *os.File) (show func(search.Progress), done func()) {
	bars := mpb.New(mpb.WithOutput(out), mpb.WithWidth(22))
	var (
		bar   *mpb.Bar
		stage search.Stage
		left  atomic.Int64 // the bars are drawn by another goroutine
	)
	remove := func() {
		if bar != nil {
			bar.Abort(true)
		}
	}
	show = func(p search.Progress) {
		if p.Stage == search.Passed {
			_, _ = fmt.Fprintln(out, "It passes with no faults.")
			return
		}
		left.Store(int64(p.Total))
		if p.Stage != stage {
			remove()
			bar, stage = addBar(bars, p, &left), p.Stage
		}
		bar.SetCurrent(int64(p.Done))
	}
	return show, func() { remove(); bars.Wait() }
}

// addBar adds the bar of a stage, or a spinner if its length is not known.
func addBar(bars *mpb.Progress, p search.Progress, faultsLeft *atomic.Int64) *mpb.Bar {
	name := decor.Name("hunting ")
	if p.Stage == search.Shrinking {
		name = decor.Any(func(decor.Statistics) string {
			return "shrinking, " + text.Count(int(faultsLeft.Load()), "fault") + " left "
		})
	}
	speed := decor.AverageSpeed(0, ", %.0f runs/s")
	if p.Stage == search.Shrinking || p.Total == 0 {
		return bars.AddSpinner(0, mpb.BarWidth(1), mpb.PrependDecorators(name), mpb.AppendDecorators(decor.CurrentNoUnit(" %d runs"), speed))
	}
	return bars.AddBar(int64(p.Total), mpb.BarRemoveOnComplete(), mpb.PrependDecorators(name), mpb.AppendDecorators(
		decor.CountersNoUnit(" %d/%d"), speed, decor.Name(", time left "), decor.AverageETA(decor.ET_STYLE_GO)))
}
