// Package node is what a program sees of its node: name, peers, NIC, clock,
// tasks, locks, randomness and log.
//
// A [Program] that blocks only through this package and package via runs
// unchanged in the simulator and on a live cluster. To stay repeatable it must
// not use the go statement, channels, package time's clock or map order.
package node

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

// A Program runs on every node of a cluster. The first error from any of its
// tasks ends the run on all nodes.
type Program func(*Node) error

// A Node is one machine, as its program sees it. It is safe for concurrent use.
type Node struct {
	config    Config
	scheduler sched.Scheduler
	started   sched.Time
	random    *rand.Rand
	barrier   Mutex
	failed    atomic.Bool
	nics      openNICs

	mu      sync.Mutex
	handles uint64 // ever opened
	running int    // tasks
	idle    waitList
	stored  []byte
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Hosts[n.config.Index].Name }

// Index returns the node's place in Hosts.
func (n *Node) Index() int { return n.config.Index }

// Hosts lists all the nodes of the cluster, in the same order on each. Do not change it.
func (n *Node) Hosts() []via.Host { return n.config.Hosts }

// Arch returns the kind of machine that the node stands for.
func (n *Node) Arch() arch.Arch { return n.ArchOf(n.config.Index) }

// ArchOf is Arch for the node at a place in Hosts.
func (n *Node) ArchOf(index int) arch.Arch {
	if n.config.Archs == nil {
		return arch.Default
	}
	return n.config.Archs[index]
}

// Restarts returns how often the program has been started again after a crash
// of the node. It is 0 the first time.
func (n *Node) Restarts() int { return n.config.Restarts }

// Store replaces the bytes that survive a crash of the node, as a small file
// would. A crash leaves either the old ones or the new, and the new once Store
// has returned.
func (n *Node) Store(data []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stored = append([]byte(nil), data...)
	n.config.Driver.Store(n.stored)
}

// Stored returns what was last given to Store in this run, or nil.
func (n *Node) Stored() []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return bytes.Clone(n.stored)
}

// Now returns the time since the program started.
func (n *Node) Now() time.Duration { return n.scheduler.Now().Sub(n.started) }

// Sleep blocks the calling task.
func (n *Node) Sleep(d time.Duration) {
	parker, until := n.scheduler.NewParker(), n.scheduler.Now().Add(d)
	for n.scheduler.Now() < until {
		parker.Park(until, "a sleep to end")
	}
}

// Yield lets other tasks run and time pass. A loop that spins on memory must call it.
func (n *Node) Yield() { n.scheduler.Yield() }

// Rand returns random numbers that depend only on the run's seed, the node and Restarts.
func (n *Node) Rand() *rand.Rand { return n.random }

// Logf adds a line to the run's log.
func (n *Node) Logf(format string, args ...any) { n.config.Driver.Log(fmt.Sprintf(format, args...)) }

// Metric reports a result of the run. One that is not a finite number is left out.
func (n *Node) Metric(name string, value float64) {
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		n.config.Driver.Metric(name, value)
	}
}

// Barrier blocks until every node has called it or has finished, and until each
// frame sent before then has arrived or been lost. It does not use the faulted network.
//
// A crashed node is waited for if it is due to restart, and otherwise counts as
// finished. A restarted program does not wait at the barriers that the others
// have passed, and gets from Exchange what was passed to it then.
func (n *Node) Barrier() { n.Exchange(nil) }

// Exchange is a Barrier that also returns what each node passed to it, in the
// order of Hosts. Do not change the result.
func (n *Node) Exchange(data []byte) [][]byte {
	n.barrier.Lock()
	defer n.barrier.Unlock()
	return n.config.Driver.Exchange(bytes.Clone(data))
}

// OpenNIC opens a handle of the node's NIC. The node supplies the config's
// Scheduler, Hosts, Log and Incarnation, and closes the handle when the program ends.
func (n *Node) OpenNIC(config via.Config) (*via.NIC, error) {
	device, err := n.OpenDevice()
	if err != nil {
		return nil, err
	}
	return n.OpenOn(device, config)
}

// OpenLoopback is OpenNIC for the loopback device, which reaches only this program.
func (n *Node) OpenLoopback(config via.Config) (*via.NIC, error) {
	device, err := opened(n.config.Driver.OpenLoopback())
	if err != nil {
		return nil, err
	}
	config.Hosts = []via.Host{{Name: n.Name()}}
	return n.open(device, config)
}

// OpenDevice opens a handle of the node's NIC for raw frames, or to be wrapped
// and given to OpenOn.
func (n *Node) OpenDevice() (nic.Device, error) { return opened(n.config.Driver.OpenDevice()) }

// opened wraps the error of a NIC that has no free handle in via.ErrResource, as VIPL requires.
func opened(device nic.Device, err error) (nic.Device, error) {
	if errors.Is(err, agent.ErrNoPort) {
		err = fmt.Errorf("%w: %w", via.ErrResource, err)
	}
	return device, err
}

// OpenOn is OpenNIC on a device that the caller supplies.
func (n *Node) OpenOn(device nic.Device, config via.Config) (*via.NIC, error) {
	config.Hosts = n.config.Hosts
	return n.open(device, config)
}

func (n *Node) open(device nic.Device, config via.Config) (*via.NIC, error) {
	n.mu.Lock()
	n.handles++
	config.Scheduler, config.Log, config.Incarnation = n.scheduler, n.config.Driver.Log, n.config.Incarnation+n.handles
	n.mu.Unlock()
	handle, err := via.Open(device, config)
	if err == nil {
		n.nics.add(handle)
	}
	return handle, err
}

// openNICs holds the handles that must be closed when the program ends. It has its own lock, because a
// via.Config.Completed may take the node's lock while a NIC's is held.
type openNICs struct {
	mu      sync.Mutex
	handles []*via.NIC
}

// add also drops the handles that the program has closed, so that their memory is freed.
func (o *openNICs) add(handle *via.NIC) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handles = append(slices.DeleteFunc(o.handles, func(earlier *via.NIC) bool {
		_, err := earlier.Attributes()
		return err != nil
	}), handle)
}

func (o *openNICs) closeAll() {
	o.mu.Lock()
	handles := slices.Clone(o.handles)
	o.mu.Unlock()
	for _, handle := range handles {
		_ = handle.Close() // it fails if the program has closed it
	}
}

// lockedSource lets all tasks draw from one generator.
type lockedSource struct {
	mu  sync.Mutex
	pcg rand.PCG
}

func (s *lockedSource) Uint64() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pcg.Uint64()
}
