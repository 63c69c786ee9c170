package cluster

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vianet/vianet/internal/live/attach"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/topology"
)

const (
	pingAttempts = 3
	// pingPace is how long to wait for an answer before the next ping. A prompt
	// answer is then timed without queueing, and a late one delays no other.
	pingPace = 200 * time.Microsecond
	// pingers is how many nodes ping at once. Most of them are waiting for the
	// kernel to make a ring, or for a node that does not answer.
	pingers = 32
)

// Echo is the result of pinging one node from another.
type Echo struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Answered bool   `json:"answered"`
	// RoundTrip is that of the attempt that was answered.
	RoundTrip time.Duration `json:"round_trip_ns,omitzero"`
}

// Ping sends VI pings out of one node's NIC to another node's agent. An empty
// name stands for every node but the one at the other end; only those of this
// machine send. Each pair gets three attempts, spread over the timeout.
func (c *Cluster) Ping(from, to string, timeout time.Duration) ([]Echo, error) {
	description, err := control.OpDescribe.Call(c.address, control.None{})
	if err != nil {
		return nil, err
	}
	sources, err := c.choose(description.Hosts, from)
	if err != nil {
		return nil, err
	}
	if from == "" {
		sources = slices.DeleteFunc(slices.Clone(sources), func(h topology.Host) bool { return h.Remote })
	}
	targets, err := c.choose(description.Hosts, to)
	if err != nil {
		return nil, err
	}
	echoes := make([][]Echo, len(sources))
	var group errgroup.Group
	group.SetLimit(pingers)
	for i, source := range sources {
		p := pinger{targets: targets}
		// A node pings itself only if that is all there is to do.
		if len(sources) > 1 || len(targets) > 1 {
			p.targets = slices.DeleteFunc(slices.Clone(targets), func(h topology.Host) bool { return h.Name == source.Name })
		}
		for _, target := range p.targets {
			p.echoes = append(p.echoes, Echo{From: source.Name, To: target.Name})
		}
		echoes[i] = p.echoes
		group.Go(func() (err error) {
			p.device, err = attach.OpenDevice(c.address, control.PortRequest{Node: source.Name, Frames: pingAttempts * len(targets)})
			if err != nil {
				return err
			}
			return errors.Join(p.run(timeout), p.device.Close())
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(echoes...), nil
}

func (c *Cluster) choose(hosts []topology.Host, node string) ([]topology.Host, error) {
	if node == "" {
		return hosts, nil
	}
	i, err := topology.FindNode(c.Name(), topology.HostNames(hosts), node)
	if err != nil {
		return nil, err
	}
	return hosts[i : i+1], nil
}

// pinger pings from one node. A ping's sequence number is its target's index,
// and its body is when it left.
type pinger struct {
	device   nic.Device
	targets  []topology.Host
	echoes   []Echo
	answered int
	buffer   [1][]byte
}

func (p *pinger) run(timeout time.Duration) error {
	p.buffer[0] = make([]byte, nic.HeaderSize+p.device.Info().MTU)
	for attempt := uint16(1); attempt <= pingAttempts; attempt++ {
		for i := range p.targets {
			if p.echoes[i].Answered {
				continue
			}
			if err := p.send(i, attempt); err != nil {
				return err
			}
			if err := p.listen(pingPace, func() bool { return p.echoes[i].Answered }); err != nil {
				return err
			}
		}
		if err := p.listen(timeout/pingAttempts, func() bool { return p.answered == len(p.targets) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *pinger) send(i int, attempt uint16) error {
	info := p.device.Info()
	ping := wire.Begin(p.buffer[0], &wire.Header{
		Dst:  wire.Endpoint{Addr: p.targets[i].MAC, Port: wire.AgentPort},
		Src:  wire.Endpoint{Addr: info.Addr, Port: info.Port},
		Type: wire.Ping, Seq: wire.Seq(i), Attempt: attempt,
	})
	p.buffer[0] = wire.Frame(binary.BigEndian.AppendUint64(ping, uint64(sched.Real().Now()))).Seal()
	_, err := p.device.Send(p.buffer[:]) // a ping that is refused is an attempt that failed
	return err
}

// listen takes answers until done or the time is up.
func (p *pinger) listen(limit time.Duration, done func() bool) error {
	for deadline := sched.Real().Now().Add(limit); !done(); {
		received, err := p.device.Receive(p.buffer[:])
		switch now := sched.Real().Now(); {
		case err != nil:
			return err
		case received > 0:
			p.take(p.buffer[0], now)
		case now >= deadline:
			return nil
		default:
			p.device.Wait(deadline)
		}
	}
	return nil
}

func (p *pinger) take(frame []byte, now sched.Time) {
	pong, ok := wire.Parse(frame)
	if !ok || pong.Type() != wire.Pong || !pong.Intact() || len(pong.Body()) != 8 || uint64(pong.Seq()) >= uint64(len(p.echoes)) {
		return
	}
	if echo := &p.echoes[pong.Seq()]; !echo.Answered && pong.Src().Addr == p.targets[pong.Seq()].MAC {
		echo.Answered, echo.RoundTrip = true, now.Sub(sched.Time(binary.BigEndian.Uint64(pong.Body())))
		p.answered++
	}
}
