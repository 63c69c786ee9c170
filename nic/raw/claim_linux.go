package raw

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/vianet/vianet/internal/base/buffers"
	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
)

// ownFrames bounds the unread frames that a handle has sent to itself. Beyond it, Send refuses more.
const ownFrames = 1024

// ErrClaimed is returned by Claim for an interface that is claimed already.
var ErrClaimed = errors.New("another handle has claimed it")

// claimed is the only handle of an interface, and runs the interface's agent.
type claimed struct {
	nic.Device
	claim net.PacketConn
	agent agent.Agent
	own   queue.Queue[[]byte] // the unread frames that the handle has sent to itself
	reply [1][]byte
}

// Claim opens a real interface with no cluster, for via.Open. It needs
// CAP_NET_RAW, and changes none of the interface's settings. Peers reach the
// device at the interface's own Ethernet address.
//
// The device is its own agent: while it is being read, it routes connection
// requests and answers pings. Two agents would reset each other's connections,
// so an interface can be claimed only once at a time.
func Claim(name string) (nic.Device, error) {
	iface, err := packet.Ethernet(name)
	if err != nil {
		return nil, err
	}
	c := &claimed{}
	port, err := c.agent.Open()
	if err != nil {
		return nil, err
	}
	// An abstract name belongs to the network namespace, and goes with its process.
	c.claim, err = net.ListenPacket("unixgram", fmt.Sprintf("@vianet/interface/%d", iface.Index))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w", name, ErrClaimed)
	} else if err != nil {
		return nil, err
	}
	c.Device, err = open(iface, port, func(g packet.Geometry) (packet.Socket, error) { return packet.OpenAllPorts(iface.Index, g) })
	if err != nil {
		return nil, errors.Join(err, c.claim.Close())
	}
	return c, nil
}

func (c *claimed) Send(frames [][]byte) (int, error) {
	self, taken := c.Info().Addr, 0
	isOwn := func(frame []byte) bool { return len(frame) >= len(self) && nic.Addr(frame) == self }
	for taken < len(frames) {
		if isOwn(frames[taken]) {
			if c.own.Len() >= ownFrames {
				break
			}
			if deliver := c.route(frames[taken], true); deliver != nil {
				c.own.Push(buffers.Clone(deliver))
				c.Wake()
			}
			taken++
			continue
		}
		end := taken + 1
		for end < len(frames) && !isOwn(frames[end]) {
			end++
		}
		sent, err := c.Device.Send(frames[taken:end])
		if taken += sent; taken < end {
			return taken, err
		}
	}
	return taken, nil
}

// route gives a frame to the agent, sends any reply, and returns the frame that
// the handle is to receive, or nil.
func (c *claimed) route(data []byte, fromSelf bool) wire.Frame {
	// Only the handle itself may speak to the agent from its address.
	frame, isVI := wire.Parse(data)
	if !isVI || !fromSelf && frame.Src().Addr == c.Info().Addr {
		return nil
	}
	deliver, reply := c.agent.Handle(frame)
	if reply != nil {
		c.reply[0] = reply
		_, _ = c.Device.Send(c.reply[:]) // if the reply is lost, the request is repeated
		c.reply[0] = nil
	}
	return deliver
}

func (c *claimed) Receive(into [][]byte) (int, error) {
	received, err := c.Device.Receive(into)
	filled := 0
	for i := range received {
		if deliver := c.route(into[i], false); deliver != nil {
			into[i], into[filled] = into[filled], deliver
			filled++
		}
	}
	if c.own.Len() > 0 {
		c.Wake() // for the frames that are left, or for a Send that was refused
	}
	for ; filled < len(into) && c.own.Len() > 0; filled++ {
		frame := c.own.Pop()
		into[filled] = append(into[filled][:0], frame...)
		buffers.Put(frame)
	}
	return filled, err
}

func (c *claimed) Close() error { return errors.Join(c.Device.Close(), c.claim.Close()) }
