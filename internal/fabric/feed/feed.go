// Package feed has the parts of a watch.Feed that both drivers share.
package feed

import (
	"errors"
	"io"
	"time"

	"github.com/vianet/vianet/internal/fabric/observe"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/watch"
)

// Check returns what is wrong with options.
func Check(options watch.Options) error {
	if options.Keep < 0 || options.Most < 0 {
		return errors.New("a feed's Keep and Most cannot be negative")
	}
	if options.Backpressure && options.Most != 0 {
		return errors.New("a feed with Backpressure takes every frame, so it cannot have a Most")
	}
	return nil
}

// A Source is where a Reader finds the fabric's records.
type Source interface {
	// Take appends waiting bytes to b, which may end within a record, and returns how many
	// frames were skipped since the last call. Ended is set once the fabric will write no more.
	Take(b []byte) (more []byte, skipped uint64, ended bool)
}

// pollEvery is how often an idle Reader polls its Source. Waking it for each
// frame would cost the fabric more than forwarding the frame.
const pollEvery = 10 * time.Millisecond

// A Reader makes batches of a Source's records.
type Reader struct {
	source  Source
	epoch   time.Time
	wake    chan struct{}
	decoder observe.Decoder
	// unread is the end of buffer, which has yet to be decoded.
	buffer, unread []byte
}

// NewReader returns a Reader for a fabric whose clock was zero at epoch.
func NewReader(source Source, hosts []topology.Host, epoch time.Time) *Reader {
	return &Reader{source: source, epoch: epoch, wake: make(chan struct{}, 1), decoder: observe.Decoder{Hosts: hosts}}
}

// Read implements watch.Feed.
func (r *Reader) Read() (watch.Batch, error) {
	var skipped uint64
	for drained, ended := false, false; ; {
		frames, origin, rest, err := r.decoder.Decode(r.unread)
		r.unread = rest
		switch {
		case err != nil:
			return watch.Batch{}, err
		case len(frames) > 0 || drained && skipped > 0:
			return watch.Batch{Origin: r.epoch.Add(origin.Sub(0)), Frames: frames, Skipped: skipped}, nil
		case drained && ended:
			return watch.Batch{}, io.EOF
		}
		// Unless the last poll found plenty, let a batch gather first.
		if !ended && (drained || len(r.buffer) < Chunk/2) {
			select {
			case <-r.wake:
			case <-time.After(pollEvery):
			}
		}
		var more uint64
		r.buffer, more, ended = r.source.Take(append(r.buffer[:0], rest...))
		r.unread, drained, skipped = r.buffer, len(r.buffer) == len(rest), skipped+more
	}
}

// Chunk is how many bytes a Source should give at once: few enough to stay in
// the processor's cache while they are decoded and written.
const Chunk = 256 << 10

// Wake makes a Read poll at once. It may be called from any goroutine.
func (r *Reader) Wake() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
