// Package fabric carries Ethernet frames between nodes, over the links and
// switches of a topology and through the fault rules.
//
// A Fabric owns no goroutine, socket or clock, and is not safe for concurrent
// use. Its driver calls Send for each frame that a node sends, and Advance when
// the time reaches Next. Any method that takes the time may deliver frames,
// except Room, Rules and NextRuleChange.
package fabric

import (
	"cmp"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

// Config is what a Fabric is made from.
type Config struct {
	Topology *topology.Topology
	// Deliver hands a node a frame that was due at the given time. The frame is
	// valid only during the call, which may call no method but CountUnplanned. A well-formed
	// VI frame is for an open port; anything else comes as it is, however malformed.
	Deliver func(at sched.Time, node int, frame []byte)
	// ShowPings also delivers the pings that a node's agent answers, which no
	// port takes, so that a capture in the node shows them.
	ShowPings bool
	// Export, if set, is offered each frame between nodes as it arrives, on the same
	// terms. One that it takes counts as delivered, and is for some fabric's Import.
	Export func(from, to int, frame []byte) (taken bool)
}

// Fabric is a network. It starts with no rules.
type Fabric struct {
	topology *topology.Topology
	deliver  func(at sched.Time, node int, frame []byte)
	export   func(from, to int, frame []byte) bool
	// now is the time of the event in hand, which lags the driver's while late
	// events are caught up with.
	now    sched.Time
	origin sched.Time

	nodes    []node
	lanes    []*lane // by hop; nil until used
	routes   routes
	rules    *faults.Engine
	waits    waits
	calendar calendar
	census   census
	pool     pool

	inFlight, busy int
	// unsettled counts the frames inside whose serial is at most marked.
	serial, marked uint64
	unsettled      int

	keepsRules, showsPings bool

	earlierUnplanned uint64

	tap *tap // nil unless somebody watches

	level   trace.Level
	journal *journal // nil unless the run is traced
	// The entries of the present run's journal are numbered from firstEntry.
	firstEntry, lastEntry uint64
}

type node struct {
	agent    agent.Agent
	counters Counters
	received uint64
	// The receive ring has taken ringUsed frames in the interval that ends at ringEnd.
	ring     topology.RxRing
	ringUsed int
	ringEnd  sched.Time
	// inFlight and memory count the frames that the node sent and that are still inside.
	inFlight, memory int
	// haltedBy has crashed or paused the node, as of the last call of Changes.
	haltedBy *faults.Instance
	// resumedAt is when its latest pause ended.
	resumedAt sched.Time
}

// New returns an empty network.
func New(c Config) *Fabric {
	rules, _ := faults.NewEngine(c.Topology, 0, 0, nil) // only a rule can be wrong
	f := &Fabric{
		topology:   c.Topology,
		deliver:    c.Deliver,
		showsPings: c.ShowPings,
		export:     c.Export,
		nodes:      make([]node, len(c.Topology.Hosts)),
		lanes:      make([]*lane, 2*len(c.Topology.Cables)),
		routes:     routes{healthy: topology.NewRouter(c.Topology, nil), until: sched.Never},
		rules:      rules,
		census:     newCensus(len(c.Topology.Hosts)),
		pool:       pool{limit: memoryLimit},
	}
	f.SetRings(nil)
	return f
}

// KeepRules sets whether Begin adds a run's rules to those in force, in place of replacing them.
func (f *Fabric) KeepRules(keep bool) { f.keepsRules = keep }

// SetRings gives some nodes, by name, another receive ring than the topology's,
// and gives all others theirs back.
func (f *Fabric) SetRings(rings map[string]topology.RxRing) {
	for i, host := range f.topology.Hosts {
		f.nodes[i].ring = cmp.Or(rings[host.Name], host.RxRing)
	}
}

// Begin starts a run: it replaces the rules, whose times count from now, zeroes
// the counters and numbers connections afresh. Ports stay open, and frames that
// are still inside count as sent in the new run. After an error, which is that
// of faults.Check, nothing has changed.
func (f *Fabric) Begin(now sched.Time, seed uint64, rules []faults.Rule) error {
	engine, err := faults.NewEngine(f.topology, now, seed, rules)
	if err != nil {
		return err
	}
	if f.Advance(now); f.keepsRules {
		engine.Inherit(f.rules)
	}
	f.ClearRules(now)
	earlier := f.census
	f.rules, f.origin, f.census = engine, f.now, newCensus(len(f.nodes))
	f.census.follow(&earlier, func(node, port uint16) bool { return f.nodes[node].agent.IsOpen(port) })
	if f.tap != nil {
		f.tap.begin(len(f.nodes), f.serial)
	}
	f.routes.until = f.now
	f.beginJournal()
	f.earlierUnplanned += f.Counters().Unplanned
	for i := range f.nodes {
		n := &f.nodes[i]
		n.counters, n.received, n.ringEnd = Counters{Sent: uint64(n.inFlight)}, 0, f.now
	}
	for _, l := range f.lanes {
		if l != nil {
			l.counters = LinkCounters{}
		}
	}
	return nil
}

// Advance does all that is due by now, each thing at its own time.
func (f *Fabric) Advance(now sched.Time) {
	for len(f.calendar.events) > 0 && f.calendar.events[0].due <= now {
		f.now = f.calendar.events[0].due
		f.resume(f.calendar.pop())
	}
	f.now = max(f.now, now)
}

// Next returns when Advance next has something to do, or sched.Never.
func (f *Fabric) Next() sched.Time {
	if len(f.calendar.events) == 0 {
		return sched.Never
	}
	return f.calendar.events[0].due
}

// OpenPort allots a port of a node's NIC.
func (f *Fabric) OpenPort(node int) (uint16, error) { return f.nodes[node].agent.Open() }

// ClosePort frees a port. From then on the node's agent answers for it.
func (f *Fabric) ClosePort(node int, port uint16) {
	f.nodes[node].agent.Close(port)
	if f.tap != nil && f.tap.traffic != nil {
		f.tap.traffic.portClosed(node, port)
	}
}

// AddRule starts a rule whose times count from now, and returns its name.
func (f *Fabric) AddRule(now sched.Time, rule faults.Rule) (string, error) {
	f.Advance(now)
	f.routes.until = f.now
	return f.rules.Add(f.now, rule)
}

// RemoveRule ends a rule, and releases the frames that it holds, in order.
func (f *Fabric) RemoveRule(now sched.Time, name string) error {
	f.Advance(now)
	if err := f.rules.Remove(name); err != nil {
		return err
	}
	f.releaseRemoved()
	return nil
}

// RemoveRules is RemoveRule for many at once, and passes over those that are not there.
func (f *Fabric) RemoveRules(now sched.Time, names []string) {
	f.Advance(now)
	f.rules.RemoveAll(names)
	f.releaseRemoved()
}

// ClearRules removes every rule.
func (f *Fabric) ClearRules(now sched.Time) {
	f.Advance(now)
	f.rules.Clear()
	f.releaseRemoved()
}

// Rules returns the rules in force, in order, with their counters.
func (f *Fabric) Rules(now sched.Time) []faults.Status { return f.rules.Rules(now) }

// NextRuleChange is the NextChange of the rules in force.
func (f *Fabric) NextRuleChange(from, now sched.Time) sched.Time {
	return f.rules.NextChange(from, now)
}

// Mark notes which frames are inside, for Settled. It stands for a barrier, so no
// connection that is opened later has raced with one that is open by now.
func (f *Fabric) Mark() {
	f.marked, f.unsettled = f.serial, f.inFlight
	f.census.flows.phase++
}

// Settled reports whether every frame that was inside at the last Mark, and
// every copy of one, has been delivered or lost.
func (f *Fabric) Settled() bool { return f.unsettled == 0 }

// Busy reports whether a frame other than a keepalive is on its way between nodes.
func (f *Fabric) Busy() bool { return f.busy > 0 }
