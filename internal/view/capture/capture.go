package capture

import (
	"cmp"
	_ "embed" // for the dissector
	"errors"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// Dissector is a Lua plug-in that teaches Wireshark the protocol "via".
//
//go:embed via.lua
var Dissector string

// An Output is a format and a place to write it. It takes one Capture at a time.
type Output interface {
	begin(run string, nodes []watch.NodeStatus) error
	write(at time.Time, s *trace.Sighting) error
	end(Totals) error
	flush() error
}

// Options say what to capture. The zero value takes every frame, whole.
type Options struct {
	// Run says in a pcapng file whose frames these are.
	Run string
	// Snap is how many bytes of each frame to keep, and Count how many frames.
	Snap  int
	Count uint64
	// Nodes keeps only the frames from or to one of these.
	Nodes []string
	// Faulted keeps only the frames that were lost, or that a rule acted on.
	Faulted bool
	// Lossless makes a live cluster wait for the capture, as a simulation always does.
	// If the cluster gives up waiting, the capture fails.
	Lossless bool
	// Skipping, if set, is told the total each time that frames are skipped.
	Skipping func(total uint64)
}

// Totals count the frames that were written, and those that were skipped
// because the capture fell behind, whether or not it would have kept them.
type Totals struct{ Frames, Skipped uint64 }

// A Capture copies a network's frames to an Output.
type Capture struct {
	feed    watch.Feed
	out     Output
	options Options
	// Stop closes stopping. The capture closes ended once it has its Count, has failed
	// or has outlasted its network, and totals and err are then final.
	stopping, ended chan struct{}
	totals          Totals
	err             error
}

// Start starts a capture.
func Start(network watch.Network, out Output, options Options) (*Capture, error) {
	feed, err := network.Watch(watch.Options{Keep: options.Snap, Lossless: true, Backpressure: options.Lossless})
	if err != nil {
		return nil, err
	}
	snapshot, err := feed.Snapshot()
	if err != nil {
		return nil, errors.Join(err, feed.Close())
	}
	if _, simulated := network.(watch.Pacer); simulated {
		options.Lossless = true
	}
	c := &Capture{feed: feed, out: out, options: options, stopping: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		c.err = cmp.Or(c.run(snapshot.Nodes), feed.Close())
	}()
	return c, nil
}

// Stop returns when the frames that had ended by now have been written. Call it once.
func (c *Capture) Stop() (Totals, error) {
	err := c.feed.Close()
	close(c.stopping)
	<-c.ended
	return c.totals, cmp.Or(c.err, err)
}

func (c *Capture) run(nodes []watch.NodeStatus) error {
	var budget *cpuBudget
	if !c.options.Lossless {
		runtime.LockOSThread() // the budget measures one thread
		defer runtime.UnlockOSThread()
		budget = newCPUBudget()
	}
	for err := c.out.begin(c.options.Run, nodes); !c.full() && !errors.Is(err, io.EOF); err = c.copyBatch() {
		if err = cmp.Or(err, c.out.flush()); err != nil {
			return err
		}
		if budget != nil {
			budget.wait(c.stopping)
		}
	}
	err := cmp.Or(c.out.end(c.totals), c.out.flush())
	if err == nil && c.options.Lossless && c.totals.Skipped > 0 && !c.full() {
		return errSkipped
	}
	return err
}

func (c *Capture) full() bool { return c.options.Count != 0 && c.totals.Frames == c.options.Count }

func (c *Capture) copyBatch() error {
	batch, err := c.feed.Read()
	for i := 0; i < len(batch.Frames) && err == nil && !c.full(); i++ {
		if s := &batch.Frames[i]; c.options.selects(s) {
			if err = c.out.write(batch.Origin.Add(s.At), s); err == nil {
				c.totals.Frames++
			}
		}
	}
	c.totals.Skipped += batch.Skipped
	switch {
	case batch.Skipped == 0:
	case c.options.Lossless:
		// The cluster has given up. What it had kept until then can still be read.
		return cmp.Or(err, c.feed.Close())
	case c.options.Skipping != nil:
		c.options.Skipping(c.totals.Skipped)
	}
	return err
}

func (o *Options) selects(s *trace.Sighting) bool {
	return (!o.Faulted || s.Faulted()) && (len(o.Nodes) == 0 || slices.Contains(o.Nodes, s.From) || slices.Contains(o.Nodes, s.To))
}
