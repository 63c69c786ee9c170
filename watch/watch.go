// Package watch is what a viewer sees of a running network, live or simulated.
package watch

import (
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/trace"
)

// A Network is a live cluster or a simulation. Its methods are safe for
// concurrent use, and fail once it has gone.
type Network interface {
	// Watch starts a feed.
	Watch(Options) (Feed, error)
	// AddRule starts a rule whose times count from now, and returns its name.
	AddRule(faults.Rule) (string, error)
	RemoveRule(name string) error
}

// A Pacer is a Network whose time is virtual. It runs flat out until told otherwise.
type Pacer interface {
	// SetPace lets so much virtual time pass in each real second. Zero pauses,
	// and a negative pace is flat out.
	SetPace(perSecond time.Duration)
	// Step pauses once one more frame has been delivered or lost. Frames that end
	// at one instant go together.
	Step()
}

// Options say what a Feed carries.
type Options struct {
	// Keep is how many bytes of each frame to keep. Zero keeps them all.
	Keep int
	// Most, unless zero, is how many frames a second the viewer wants at most.
	// The rest are skipped, and those that were lost or faulted go last.
	Most int
	// Lossless makes a simulation wait for the viewer. It has no effect on a live cluster.
	Lossless bool
	// Backpressure makes a live cluster slow its senders rather than skip frames. The
	// cluster gives up if the viewer then reads nothing for 2 s, or falls 512 MiB behind
	// senders that cannot be slowed. From then on it skips every frame.
	Backpressure bool
	// Snapshots has the network count the traffic of pairs and connections.
	Snapshots bool
}

// A Feed is one viewer's connection to a Network. Read and Snapshot may be
// called at the same time, each from one goroutine.
type Feed interface {
	// Read waits for frames. The batch is valid until the next Read. When the
	// network has gone and its last frames have been read, it returns io.EOF.
	Read() (Batch, error)
	// Snapshot returns the counters as they are now. If a live cluster does not answer
	// within 30 s, the error is an os.ErrDeadlineExceeded, and the feed goes on.
	Snapshot() (Snapshot, error)
	// Close ends the feed, and a Read that waits. The frames that had ended by
	// then can still be read, and io.EOF follows them.
	Close() error
}

// A Batch is the frames that have ended since the last one, in order. It may
// have none, if some were skipped.
type Batch struct {
	// Origin is the time from which each frame's At counts: the start of the run,
	// as for a Snapshot's Elapsed. It is the Unix epoch when simulated.
	Origin time.Time
	Frames []trace.Sighting
	// Skipped counts the frames that were left out since the last batch.
	Skipped uint64
}

// A Snapshot is a network's counters at one instant.
type Snapshot struct {
	Status
	// Elapsed is the time since the counters last started from zero, which they
	// do with each run. It is virtual when simulated.
	Elapsed time.Duration
	// Pairs and Connections count from when the first viewer came. Pairs lists only
	// those that have sent, and Connections only a bounded number of the latest.
	Pairs       []trace.Pair
	Connections []trace.Connection
}
