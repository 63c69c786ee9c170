package node

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/via"
)

// A Driver is what the simulator or a live cluster gives to one node. Programs
// have no need of it.
type Driver interface {
	sched.Scheduler
	OpenDevice() (nic.Device, error)
	OpenLoopback() (nic.Device, error)
	// Exchange is called by one task at a time.
	Exchange(data []byte) [][]byte
	Log(line string)
	Metric(name string, value float64)
	// Store keeps data for the Config of the node's next start.
	Store(data []byte)
	// Fail ends the run, though perhaps not at once. The first failure counts.
	Fail(*Failure)
}

// Config is a driver's description of one node.
type Config struct {
	Driver Driver
	Hosts  []via.Host
	// Archs has one for each of Hosts, or none if all are of the default.
	Archs []arch.Arch
	Index int
	Seed  uint64
	// Incarnation must be far from that of every other node, start and run on the same network.
	Incarnation uint64
	// Restarts counts the node's earlier starts in this run, and Stored is what they left.
	Restarts int
	Stored   []byte
	// FailsAtOnce says that no other node runs after a call of Fail.
	FailsAtOnce bool
}

// DefaultTimeout is how long a run may take, under either driver, unless it is given a timeout.
const DefaultTimeout = time.Minute

// A Report is what came of running a program on all nodes.
type Report struct {
	// Failure is nil if the program passed.
	Failure *Failure
	// Unfinished names the nodes that crashed for good before their programs had finished.
	Unfinished []string
	// Incomplete, if set, says how crashes, pauses or a suspension kept the run from checking what it should.
	Incomplete string
	Metrics    map[string]float64
	// Elapsed is virtual when simulated.
	Elapsed time.Duration
	// Timeline is nil unless the driver was asked for one.
	Timeline trace.Events
	// Files is the folder with the output and the nodes' folders of a run of commands, if that was kept.
	Files string
}

// SetMetric records a node's Metric.
func (r *Report) SetMetric(name string, value float64) {
	if r.Metrics == nil {
		r.Metrics = map[string]float64{}
	}
	r.Metrics[name] = value
}

// Run is how a driver runs a program on one node. It returns when all the
// program's tasks have, and its NIC handles are closed.
func Run(config Config, program Program) {
	n := &Node{
		config:  config,
		started: config.Driver.Now(),
		random:  rand.New(&lockedSource{pcg: *rand.NewPCG(config.Seed, uint64(config.Restarts)<<32|uint64(config.Index))}),
		stored:  config.Stored,
	}
	n.scheduler = guarded{config.Driver, n}
	n.barrier.node = n
	n.guard(func() { n.check(program(n)) })

	n.awaitTasks()
	if n.failed.Load() && !config.FailsAtOnce {
		// This barrier never returns, since the run ends on the failure. If the NICs closed first, a peer could report
		// its lost connection before the real cause arrived.
		n.Barrier()
	}
	n.nics.closeAll()
}

func (n *Node) awaitTasks() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.idle.wait(n, &n.mu, via.Forever, "its tasks to end", func() bool { return n.running == 0 })
}

func (n *Node) check(err error) {
	if err != nil {
		n.fail(failureOf(n.Name(), err))
	}
}

func (n *Node) fail(failure *Failure) {
	n.failed.Store(true)
	n.config.Driver.Fail(failure)
}

// guard turns a panic in a task into the failure of the run.
func (n *Node) guard(task func()) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case sched.Unwind:
			panic(value)
		default:
			n.fail(&Failure{Kind: Panic, Node: n.Name(), Detail: fmt.Sprintf("%v\n%s", value, debug.Stack())})
		}
	}()
	task()
}

// guarded is a Scheduler that guards every task. Package via uses it to run the program's handlers.
type guarded struct {
	sched.Scheduler
	node *Node
}

func (g guarded) Go(name string, task func()) { g.Scheduler.Go(name, func() { g.node.guard(task) }) }
