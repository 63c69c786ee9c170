package node

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/vianet/vianet/internal/live/attach"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/live/runproto"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/emu"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

var registry = map[string]func(args []byte) (Program, error){}

// Register names a program, so that a live run can start this binary again as
// each node. Call it from an init function. Build gets the run's arguments.
func Register(name string, build func(args []byte) (Program, error)) {
	if registry[name] != nil {
		panic("node: two programs are named " + name)
	}
	registry[name] = build
}

// Init runs a registered program and exits, if this process was started as a
// node of a live run. Call it first in main or TestMain.
func Init() {
	name, started := os.LookupEnv(runproto.EnvProgram)
	if !started {
		return
	}
	// The program's own children are not nodes.
	_ = os.Unsetenv(runproto.EnvProgram)
	syscall.CloseOnExec(runproto.FromRun)
	syscall.CloseOnExec(runproto.ToRun)
	l := &live{
		Scheduler: sched.Real(),
		loopback:  emu.NewLoopback(sched.Real(), 0),
		in:        json.NewDecoder(os.NewFile(runproto.FromRun, "from the run")),
		out:       json.NewEncoder(os.NewFile(runproto.ToRun, "to the run")),
	}
	if err := l.run(name); err != nil {
		l.Fail(failureOf(os.Getenv(control.EnvNode), err))
	}
	l.say(runproto.Message{Kind: runproto.Finished})
	os.Exit(0)
}

// OpenNIC opens the NIC of the node that this process runs in. It is for
// programs that "vianet exec" starts; a Program has Node.OpenNIC.
func OpenNIC(config via.Config) (*via.NIC, error) {
	attachment, err := attach.Self()
	if err != nil {
		return nil, err
	}
	defer attachment.Close()
	device, err := opened(attachment.OpenDevice())
	if err != nil {
		return nil, err
	}
	config.Hosts = nil
	for _, host := range attachment.Hosts {
		config.Hosts = append(config.Hosts, via.Host{Name: host.Name, Addr: host.MAC})
	}
	return via.Open(device, config)
}

// live is the Driver of a process in a node of a live cluster.
type live struct {
	sched.Scheduler
	attachment *attach.Node
	loopback   *emu.NIC
	in         *json.Decoder

	mu  sync.Mutex
	out *json.Encoder
}

func (l *live) run(name string) (err error) {
	var start runproto.Start
	if err := l.in.Decode(&start); err != nil {
		return fmt.Errorf("read the start of the run: %w", err)
	}
	build := registry[name]
	if build == nil {
		return fmt.Errorf("no program is registered as %q", name)
	}
	program, err := build(start.Args)
	if err != nil {
		return err
	}
	if l.attachment, err = attach.Self(); err != nil {
		return err
	}
	addrs := map[string]nic.Addr{}
	for _, host := range l.attachment.Hosts {
		addrs[host.Name] = host.MAC
	}
	var hosts []via.Host
	for _, name := range start.Nodes {
		hosts = append(hosts, via.Host{Name: name, Addr: addrs[name]})
	}
	index := slices.Index(start.Nodes, l.attachment.Node)
	l.Exchange(nil)
	Run(Config{
		Driver: l, Hosts: hosts, Archs: start.Archs, Index: index, Seed: start.Seed,
		Incarnation: start.Incarnation, Restarts: start.Restarts, Stored: start.Stored,
	}, program)
	return nil
}

func (l *live) OpenDevice() (nic.Device, error)   { return l.attachment.OpenDevice() }
func (l *live) OpenLoopback() (nic.Device, error) { return l.loopback.Open() }
func (l *live) Log(line string)                   { l.say(runproto.Message{Kind: runproto.Log, Text: line}) }
func (l *live) Store(data []byte)                 { l.say(runproto.Message{Kind: runproto.Store, Data: data}) }

func (l *live) Metric(name string, value float64) {
	l.say(runproto.Message{Kind: runproto.Metric, Name: name, Value: value})
}

func (l *live) Fail(failure *Failure) {
	l.say(runproto.Message{Kind: runproto.Fail, Name: string(failure.Kind), Text: failure.Detail})
}

func (l *live) Exchange(data []byte) (shared [][]byte) {
	l.say(runproto.Message{Kind: runproto.Arrive, Data: data})
	exitIfAbandoned(l.in.Decode(&shared))
	return shared
}

func (l *live) say(line runproto.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	exitIfAbandoned(l.out.Encode(line))
}

// exitIfAbandoned takes the error of a pipe, which fails only once the run is over.
func exitIfAbandoned(err error) {
	if err != nil {
		os.Exit(1)
	}
}
