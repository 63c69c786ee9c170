// Package rma is one-sided access to the memory of other nodes: windows with put,
// get and accumulate, fences and locks. It runs simulated and live, with one rank
// on each node, and converts numbers between unlike machines.
//
// Every call has taken full effect when it returns. One task at a time may use a
// [World] and its windows, and the target's program takes no part in an access.
// docs/rma.md explains the memory models, the checker and the registration cache.
package rma

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// Config sets up one rank. The zero value is right for any program.
type Config struct {
	// NIC is for the handle that the World opens. Its PeerTimeout bounds the
	// wait for a dead rank.
	NIC via.Config
	// ConnectTimeout is how long Open waits for the other ranks: 10 s unless set.
	ConnectTimeout time.Duration
	// CacheEntries is how many registrations are kept: 64 unless set.
	CacheEntries int
	// MissUnmaps models a registration cache that does not hear of Free. Once an
	// address is used again, transfers go to its old pages and report success.
	MissUnmaps bool
}

// A World is one rank's connections to all the others.
type World struct {
	node *node.Node
	nic  *via.NIC
	busy atomic.Bool

	origins []*via.VI // by rank: where this one's accesses go out
	caller  caller
	pipe    pipeline
	staging *via.Region // for data on its way to or from memory that is not registered
	scratch []byte
	space   addressSpace
	cache   cache

	server  *server
	serving *node.Task
	windows int // ever made
	locks   int // held
	closed  bool
}

// Open connects the ranks. Every node of the run must call it.
func Open(n *node.Node, config Config) (*World, error) {
	if config.CacheEntries < 0 || config.ConnectTimeout < 0 {
		return nil, errors.New("rma: CacheEntries and ConnectTimeout cannot be negative")
	}
	nic, err := n.OpenNIC(config.NIC)
	if err != nil {
		return nil, err
	}
	w := &World{node: n, nic: nic, cache: newCache(config)}
	if err := w.connect(cmp.Or(config.ConnectTimeout, 10*time.Second)); err != nil {
		return nil, errors.Join(err, nic.Close())
	}
	w.serving = n.Background("rma server", w.server.serve)
	return w, nil
}

// connect makes a connection from each rank to each, itself included. With one
// for each direction, a caller waits on its own VI and never through the server.
func (w *World) connect(timeout time.Duration) (err error) {
	// A broken connection also fails its descriptors.
	if err := w.nic.OnError(func(*via.AsyncError) {}); err != nil {
		return err
	}
	if err := w.caller.init(w.nic); err != nil {
		return err
	}
	if w.server, err = newServer(w.nic, w.node.Arch(), w.Size()); err != nil {
		return err
	}
	const origin, target = "rma origin", "rma target"
	for rank, host := range w.node.Hosts() {
		vi, err := w.nic.NewVI(via.VIAttributes{Reliability: via.ReliableReception}, nil, nil)
		if err != nil {
			return err
		}
		w.origins = append(w.origins, vi)
		if err := cmp.Or(
			vi.ConnectPeer(origin, via.Address{Host: host.Addr, Discriminator: target}, timeout),
			w.server.clients[rank].vi.ConnectPeer(target, via.Address{Host: host.Addr, Discriminator: origin}, timeout),
		); err != nil {
			return err
		}
	}
	for rank, vi := range w.origins {
		for _, end := range []*via.VI{vi, w.server.clients[rank].vi} {
			if _, err := end.PeerWait(); err != nil {
				return w.lost(rank, err)
			}
		}
	}
	return nil
}

// Rank returns the node's place among the hosts.
func (w *World) Rank() int { return w.node.Index() }

// Size returns the number of ranks.
func (w *World) Size() int { return len(w.node.Hosts()) }

// Format returns how this rank keeps a type. Node.ArchOf tells of the others.
func (w *World) Format(t arch.Type) arch.Format { return w.node.Arch().Format(t) }

// Close waits until every rank has called it, and then ends the World and its
// windows. A program that fails should return its error without closing: the
// others would wait for it, and might report its going before it reports the cause.
func (w *World) Close() error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	err := w.barrier(callClose, 0)
	if errors.Is(err, errHoldsLock) {
		return err
	}
	w.closed = true
	if err == nil && w.Rank() == root {
		// The last replies may need resending. The server ends when all ranks have disconnected.
		if err = w.origins[root].Disconnect(); err == nil {
			w.serving.Wait()
		}
	}
	return cmp.Or(err, w.nic.Close())
}

var (
	errClosed    = errors.New("rma: the World is closed")
	errHoldsLock = errors.New("while holding a lock, which another rank may be waiting for")
	errShared    = errors.New("rma: two tasks are using one World at once")
)

// enter begins a call that uses the World's buffers, and leave ends it.
func (w *World) enter() error {
	if w.busy.Swap(true) {
		return errShared
	}
	if w.closed {
		w.leave()
		return errClosed
	}
	return nil
}

func (w *World) leave() { w.busy.Store(false) }

// root is the rank whose server keeps the barrier.
const root = 0

// barrier waits until every rank has made the same collective call.
func (w *World) barrier(kind callKind, window int) error {
	r := request{kind: kind, window: window}
	if w.locks > 0 {
		return fmt.Errorf("rma: %s %w", r.describe(), errHoldsLock)
	}
	_, err := w.call(root, r, nil)
	return err
}

// A PeerError says that a rank has died, has left or is out of reach. Returned
// from a program, it is a failure of the kind connection-lost or connect-timeout.
type PeerError struct {
	Rank  int
	Node  string
	Cause error
}

func (e *PeerError) Error() string {
	return fmt.Sprintf("rma: rank %d on %s is out of reach: %v", e.Rank, e.Node, e.Cause)
}

func (e *PeerError) Unwrap() []error {
	kind := node.ConnectionLost
	if errors.Is(e.Cause, via.ErrTimeout) {
		kind = node.ConnectTimeout
	}
	return []error{e.Cause, node.Failf(kind, "%s", e.Error())}
}

func (w *World) lost(rank int, cause error) error {
	if cause == nil {
		return nil
	}
	return &PeerError{Rank: rank, Node: w.node.Hosts()[rank].Name, Cause: cause}
}
