package cluster

import (
	"cmp"
	"context"
	"os"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/fabric/feed"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

func (s *supervisor) server() control.Server {
	server := control.Server{}
	control.OpDescribe.Handle(server, s.describe)
	control.OpSeat.Handle(server, s.seat)
	control.OpOpenPort.Handle(server, s.openPort)
	opAddRule.Handle(server, s.addRule)
	opBegin.Handle(server, s.begin)
	opClearRules.Handle(server, s.clearRules)
	opDetach.Handle(server, s.detach)
	opListening.Handle(server, s.listening)
	opRemoveRule.Handle(server, s.removeRule)
	opRun.Handle(server, s.run)
	opSettle.Handle(server, s.settle)
	opStatus.Handle(server, s.status)
	opWatch.Handle(server, s.watch)
	opWatchHalts.Handle(server, s.watchHalts)
	s.serveLeases(server)
	return server
}

func (s *supervisor) describe(call *control.Call, _ control.None) (control.Description, error) {
	description := control.Description{Hosts: s.layout.Hosts, Seed: s.seed.Load()}
	if node := machine.NodeOf(s.nodes, call.PID); node != nil {
		description.Node = node.Host.Name
	}
	return description, nil
}

func (s *supervisor) seat(call *control.Call, _ control.None) (control.None, error) {
	call.AnswerFiles = []*os.File{s.loop.Seat.File}
	return control.None{}, nil
}

func (s *supervisor) openPort(call *control.Call, asked control.PortRequest) (control.Port, error) {
	node, err := findNode(s.name, s.layout.Hosts, asked.Node)
	if err != nil {
		return control.Port{}, err
	}
	port, err := s.loop.OpenPort(node, cmp.Or(asked.Frames, packet.BurstFrames))
	if err != nil {
		return control.Port{}, err
	}
	call.AnswerFiles = port.Files
	call.Then = func() {
		port.Given()
		control.AwaitHangUp(call.Conn)
		s.loop.ClosePort(port)
	}
	host := s.layout.Hosts[node]
	return control.Port{
		Info:   nic.Info{Name: machine.Interface, Addr: host.MAC, MTU: host.MTU, Port: port.Number},
		Frames: port.Geometry.Frames, SendFrames: port.SendFrames,
	}, nil
}

// begin counts the kernel's drops first, so that none of the last run's are
// charged to this one.
func (s *supervisor) begin(_ *control.Call, asked beginning) (control.None, error) {
	return control.None{}, s.loop.DoCounted(func(f *fabric.Fabric, now sched.Time) error {
		err := f.Begin(now, asked.Seed, asked.Faults)
		if err == nil {
			s.seed.Store(asked.Seed)
			s.edits.begin(asked.Faults)
		}
		return err
	})
}

func (s *supervisor) status(_ *control.Call, asked statusRequest) (statusReply, error) {
	status := feed.Describe(s.layout)
	status.Name, status.Seed = s.name, s.seed.Load()
	err := s.loop.DoCounted(func(f *fabric.Fabric, now sched.Time) error {
		feed.Count(&status, f, now)
		status.Throttled = s.loop.Throttled()
		status.Rules = s.edits.annotate(status.Rules, asked.EndOfRun)
		if asked.EndOfRun {
			f.MarkMissingConns(status.Rules)
		}
		return nil
	})
	halts, _ := s.halts.current()
	for i, n := range status.Nodes {
		status.Nodes[i].HaltError = halts[n.Name].Error
	}
	rules := takeRules(&status)
	return statusReply{Status: status, Rules: rules}, err
}

func (s *supervisor) settle(call *control.Call, _ control.None) (control.None, error) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		control.AwaitHangUp(call.Conn)
		cancel()
	}()
	return control.None{}, s.loop.Settle(ctx)
}
