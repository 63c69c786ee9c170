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
	begin(run string) error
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
	// Greedy lets a live capture take whatever processor time it needs.
	Greedy bool
	// Skipping, if set, hears of frames as they are skipped.
	Skipping func(frames uint64)
}

// Totals count the frames that were written, and those that were skipped
// because the capture fell behind, whether or not it would have kept them.
type Totals struct{ Frames, Skipped uint64 }

// A Capture copies a network's frames to an Output.
type Capture struct {
	feed    watch.Feed
	out     Output
	options Options
	// stopping is closed by Stop, and ended once totals and err are final.
	stopping, ended chan struct{}
	totals          Totals
	err             error
}

// Start starts a capture. A simulation waits for it, and a live cluster does not.
func Start(network watch.Network, out Output, options Options) (*Capture, error) {
	feed, err := network.Watch(watch.Options{Keep: options.Snap, Lossless: true})
	if err != nil {
		return nil, err
	}
	if _, simulated := network.(watch.Pacer); simulated {
		options.Greedy = true
	}
	c := &Capture{feed: feed, out: out, options: options, stopping: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		c.err = cmp.Or(c.run(), feed.Close())
	}()
	return c, nil
}

// Ended is closed when the capture has its Count, has failed, or has outlasted its network.
func (c *Capture) Ended() <-chan struct{} { return c.ended }

// Stop returns when the frames that had ended by now have been written. Call it once.
func (c *Capture) Stop() (Totals, error) {
	err := c.feed.Close()
	close(c.stopping)
	<-c.ended
	return c.totals, cmp.Or(c.err, err)
}

func (c *Capture) run() error {
	runtime.LockOSThread() // the allowance is a thread's
	defer runtime.UnlockOSThread()
	allowed := newAllowance()
	for err := c.out.begin(c.options.Run); !c.full(); err = c.copyBatch() {
		if errors.Is(err, io.EOF) {
			break
		}
		if err = cmp.Or(err, c.out.flush()); err != nil {
			return err
		}
		if rest := allowed.overdrawn(); rest > 0 && !c.options.Greedy {
			select {
			case <-time.After(rest):
			case <-c.stopping:
			}
		}
	}
	return cmp.Or(c.out.end(c.totals), c.out.flush())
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
	if c.totals.Skipped += batch.Skipped; batch.Skipped > 0 && c.options.Skipping != nil {
		c.options.Skipping(batch.Skipped)
	}
	return err
}

func (o *Options) selects(s *trace.Sighting) bool {
	return (!o.Faulted || s.Faulted()) && (len(o.Nodes) == 0 || slices.Contains(o.Nodes, s.From) || slices.Contains(o.Nodes, s.To))
}
