package capture_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

func TestMain(m *testing.M) {
	cluster.Init()
	node.Register("repertoire", func([]byte) (node.Program, error) { return repertoire(0), nil })
	node.Init()
	m.Run()
}

// escapes would recolour a terminal, and is not UTF-8.
const escapes = "\x1b[31m\xff<b>"

// repertoireFile makes holes for a bitmap, and loses acknowledgements for a probe.
const repertoireFile = `
nodes: 2
faults:
  - {name: "<b>hole", from: n1, match: {type: data, seq: 1, attempt: 1}, drop: true}
  - {name: deaf, from: n2, match: {type: ack}, count: 3, drop: true}
  - {name: noise, from: n1, match: {type: data, seq: 2, attempt: 1}, hold: 1ms}
workload: {name: pingpong}
`

// repertoire sends every type of frame and operation. Keepalives need an idle second.
func repertoire(idle time.Duration) node.Program {
	return func(n *node.Node) error {
		nic := must.Get(n.OpenNIC(via.Config{Log: func(string) {}}))
		attributes := via.VIAttributes{Reliability: via.ReliableReception, RDMAWrite: true, RDMARead: true}
		vi, other := must.Get(nic.NewVI(attributes, nil, nil)), n.Hosts()[1-n.Index()].Addr
		region := must.Get(nic.Register(make([]byte, 8192), via.MemAttributes{RDMAWrite: true, RDMARead: true}))
		var remote via.RemoteAddress
		must.Do(json.Unmarshal(n.Exchange(must.Get(json.Marshal(region.Remote(8))))[1], &remote))
		must.Do(vi.PostRecv(&via.Descriptor{Segments: []via.Segment{region.Segment(0, 8192)}}))
		must.Do(vi.ConnectPeer(escapes, via.Address{Host: other, Discriminator: escapes}, testenv.Timeout))
		must.Get(vi.PeerWait())
		waiter := must.Get(nic.PostConnectWait("grumpy"))
		if n.Barrier(); n.Index() == 0 {
			transfer(vi, region, remote)
			for name, want := range []error{via.ErrRejected, via.ErrNoMatch} {
				to := via.Address{Host: other, Discriminator: []string{"grumpy", "nobody"}[name]}
				if _, err := must.Get(nic.NewVI(attributes, nil, nil)).Connect("me", to, testenv.Timeout); !errors.Is(err, want) {
					return err
				}
			}
			accost(n)
		} else {
			must.Do(must.Get(waiter.Wait(via.Forever)).Reject())
		}
		n.Sleep(idle)
		if n.Barrier(); n.Index() == 0 {
			must.Do(vi.Disconnect())
		}
		n.Barrier()
		return nil
	}
}

func transfer(vi *via.VI, region *via.Region, remote via.RemoteAddress) {
	part := func(length int) []via.Segment { return []via.Segment{region.Segment(0, length)} }
	for _, d := range []*via.Descriptor{
		{Segments: part(8000), HasImmediate: true, Immediate: 77},
		{Op: via.OpWrite, Segments: part(100), Remote: remote},
		{Op: via.OpRead, Segments: part(2000), Remote: remote},
		{Op: via.OpAtomic, Remote: remote, Atomic: via.CompareAndSwap[uint64](1<<63+1, 1<<63+2)},
	} {
		must.Do(vi.PostSend(d))
		must.Get(vi.SendWait(via.Forever))
	}
}

// accost has n2's agent answer a ping and a frame for a dead port, and sends the
// frames that may not leave a node.
func accost(n *node.Node) {
	device := must.Get(n.OpenDevice())
	frame := func(kind wire.Type, port uint16, body []byte) []byte {
		return append(wire.Begin(make([]byte, 256), &wire.Header{
			Src: wire.Endpoint{Addr: device.Info().Addr, Port: device.Info().Port},
			Dst: wire.Endpoint{Addr: n.Hosts()[1].Addr, Port: port}, Type: kind, Conn: 1<<63 + 5, Seq: 1 << 31,
		}), body...).Seal()
	}
	request := frame(wire.ConnectRequest, 0, (&wire.Handshake{Level: 1, MTU: 1500, Key: []byte("spassed")}).Append(nil))
	frames := [][]byte{
		frame(wire.Ping, 0, []byte("body")), frame(wire.Keepalive, 999, nil),
		frame(wire.Listen, 0, []byte("skey")), frame(wire.Unlisten, 0, []byte("skey")), frame(wire.Pass, 0, request),
	}
	for len(frames) > 0 {
		frames = frames[must.Get(device.Send(frames)):]
		n.Yield()
	}
}
