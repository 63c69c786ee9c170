package via_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via"
)

func TestMain(m *testing.M) {
	cluster.Init()
	goleak.VerifyTestMain(m)
}

// fataler is a testing.T or a rapid.T.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a simulated cluster in which one task may use every node's NIC.
type world struct {
	*node.Node
	nodes []*node.Node
}

// simulate runs test on the first node. Its checks panic, which fails the run.
func simulate(t fataler, config sim.Config, test func(w *world)) sim.Result {
	t.Helper()
	if config.Topology.Nodes == nil {
		config.Topology.Nodes = topology.Numbered(2)
	}
	w := &world{nodes: make([]*node.Node, len(config.Topology.Nodes))}
	result, err := sim.Run(config, func(n *node.Node) error {
		w.nodes[n.Index()] = n
		if n.Barrier(); n.Index() == 0 {
			w.Node = n
			test(w)
		}
		n.Barrier()
		return nil
	})
	if err != nil || result.Failure != nil {
		t.Fatalf("seed %d: %v %v", config.Seed, err, result.Failure)
	}
	return result
}

// withRules is two nodes and some faults.
func withRules(rules ...faults.Rule) sim.Config {
	for i := range rules {
		rules[i].Name = fmt.Sprint("rule", i)
	}
	return sim.Config{Faults: rules, Seed: 1}
}

// first selects the first frame of a type from a node.
func first(from string, t faults.Type) faults.Rule {
	return faults.Rule{From: []string{from}, Match: faults.Match{Type: t, Nth: 1}}
}

func dropped(rule faults.Rule) faults.Rule {
	rule.Drop = true
	return rule
}

func held(rule faults.Rule, d time.Duration) faults.Rule {
	rule.Hold = d
	return rule
}

func lossOf(percent units.Chance) faults.Rule {
	return faults.Rule{Loss: &faults.Loss{Rate: percent * units.Percent}}
}

// requireFired proves that the rare branch ran.
func requireFired(t *testing.T, result sim.Result) {
	t.Helper()
	for _, rule := range result.Rules {
		if rule.Applied == 0 {
			t.Errorf("%v never acted", rule.Rule)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func want[T comparable](what string, got, want T) {
	if got != want {
		panic(fmt.Sprintf("%s: got %v, want %v", what, got, want))
	}
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

// end is a VI with its NIC, and the errors that the NIC has reported.
type end struct {
	*via.VI
	nic    *via.NIC
	device *switchable
	errors []*via.AsyncError
}

// switchable is a device whose process can be killed.
type switchable struct {
	nic.Device
	killed bool
	muted  bool        // what is sent goes nowhere
	last   wire.Header // how the last frame sent was addressed
}

var errKilled = errors.New("killed")

func (s *switchable) kill() {
	s.killed = true
	check(s.Close())
}

func (s *switchable) Send(frames [][]byte) (int, error) {
	if s.killed {
		return 0, errKilled
	}
	if s.muted {
		return len(frames), nil
	}
	f := wire.Frame(frames[len(frames)-1])
	s.last = wire.Header{Dst: f.Dst(), Src: f.Src(), Conn: f.Conn()}
	return s.Device.Send(frames)
}

func (w *world) open(index int, level via.Reliability, config via.Config) *end {
	e := &end{device: &switchable{Device: must(w.nodes[index].OpenDevice())}}
	e.nic = must(w.nodes[index].OpenOn(e.device, config))
	check(e.nic.OnError(func(err *via.AsyncError) { e.errors = append(e.errors, err) }))
	return e.withVI(level)
}

func (e *end) withVI(level via.Reliability) *end {
	e.VI = must(e.nic.NewVI(via.VIAttributes{Reliability: level, RDMAWrite: true, RDMARead: level != via.Unreliable}, nil, nil))
	return e
}

// pair returns connected ends on the first two nodes.
func (w *world) pair(level via.Reliability, config via.Config) (client, server *end) {
	client, server = w.open(0, level, config), w.open(1, level, config)
	w.connect(client, server)
	return client, server
}

func (w *world) connect(client, server *end) { w.connectTo("test", client, server) }

func (w *world) connectTo(discriminator string, client, server *end) {
	waiter := must(server.nic.PostConnectWait(discriminator))
	accepted := w.Go("server", func() error { return must(waiter.Wait(via.Forever)).Accept(server.VI) })
	must(client.Connect("", server.address(discriminator), 30*time.Second))
	accepted.Wait()
}

func (e *end) address(discriminator string) via.Address {
	return via.Address{Host: e.nic.Addr(), Discriminator: discriminator}
}

func (e *end) region(data []byte) *via.Region {
	return must(e.nic.Register(data, via.MemAttributes{RDMAWrite: true, RDMARead: true}))
}

// over returns a descriptor for all of data.
func (e *end) over(data []byte) *via.Descriptor {
	if len(data) == 0 {
		return &via.Descriptor{}
	}
	return &via.Descriptor{Segments: []via.Segment{e.region(data).Segment(0, len(data))}}
}

func (e *end) state() via.State { return must(e.Query()).State }

// transfer sends messages of the given sizes all at once, and checks that they arrive.
func transfer(from, to *end, sizes ...int) {
	for _, size := range sizes {
		check(to.PostRecv(to.over(make([]byte, size))))
	}
	for i, size := range sizes {
		check(from.PostSend(from.over(noise(uint64(i), size))))
	}
	for i, size := range sizes {
		d := must(to.RecvWait(via.Forever))
		want("length", d.Length, size)
		want("intact", size == 0 || bytes.Equal(d.Segments[0].Region.Bytes(), noise(uint64(i), size)), true)
		must(from.SendWait(via.Forever))
	}
}
