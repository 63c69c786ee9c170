package capture

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/watch"
)

// Runs calls play with options that write each of a scenario's runs to the target, one after another.
func (t Target) Runs(options scenarios.Options, play func(scenarios.Options) error) error {
	var playErr, captureErr error
	var sum Totals
	err := t.write(options.Live, func(out Output) error {
		runsOf := map[string]int{} // by case
		options.Watchers = append(slices.Clip(options.Watchers), func(c scenarios.Case, network watch.Network) (func() error, error) {
			run := fmt.Sprintf("case %s, run %d, seed %d", c.Name, runsOf[c.Name]+1, c.Seed)
			running, err := Start(network, out, Options{Run: run, Lossless: t.lossless()})
			if err != nil {
				return nil, err
			}
			runsOf[c.Name]++
			return func() error {
				totals, err := running.Stop()
				sum = Totals{sum.Frames + totals.Frames, sum.Skipped + totals.Skipped}
				if !errors.Is(err, syscall.EPIPE) { // the runs go on without a reader that has seen enough
					captureErr = err
				}
				return captureErr
			}, nil
		})
		playErr = play(options)
		if len(runsOf) == 0 {
			return playErr
		}
		return captureErr // the frames of a run that was interrupted, or met an error, are worth having
	})
	if sum.Skipped > 0 {
		t.logTotals(sum)
	}
	if err != nil {
		return err
	}
	return playErr
}
