package raw

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
)

// ownFrames is how many unread frames to itself make a handle's sender wait.
const ownFrames = 1024

// ErrClaimed is returned by Claim for an interface that is claimed already.
var ErrClaimed = errors.New("another handle has claimed it")

// claimed is the only handle of an interface, and its agent.
type claimed struct {
	nic.Device
	claim net.PacketConn
	agent agent.Agent
	// own holds the frames that the handle has sent to itself, and spare their
	// memory once they have been read.
	own   queue.Queue[[]byte]
	spare [][]byte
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
	link, err := packet.Ethernet(name)
	if err != nil {
		return nil, err
	}
	c := &claimed{}
	port, err := c.agent.Open()
	if err != nil {
		return nil, err
	}
	// An abstract name belongs to the network namespace, and goes with its process.
	c.claim, err = net.ListenPacket("unixgram", fmt.Sprintf("@vianet/interface/%d", link.Index))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w", name, ErrClaimed)
	} else if err != nil {
		return nil, err
	}
	c.Device, err = open(link, port, func(g packet.Geometry) (packet.Socket, error) { return packet.OpenAllPorts(link.Index, g) })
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
			c.loopBack(frames[taken])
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

// loopBack takes a frame that no switch would send back.
func (c *claimed) loopBack(data []byte) {
	for frame, _ := wire.Parse(data); frame != nil; {
		var deliver wire.Frame
		if deliver, frame = c.agent.Handle(frame); deliver != nil {
			var buffer []byte
			if last := len(c.spare) - 1; last >= 0 {
				buffer, c.spare = c.spare[last], c.spare[:last]
			}
			c.own.Push(append(buffer[:0], deliver...))
			c.Wake()
		} else if frame != nil && frame.Dst().Addr != c.Info().Addr {
			c.answer(frame)
			return
		}
	}
}

func (c *claimed) Receive(buffers [][]byte) (int, error) {
	received, err := c.Device.Receive(buffers)
	filled := 0
	for i := range received {
		// Only the handle itself may speak to the agent from its address.
		frame, isVI := wire.Parse(buffers[i])
		if !isVI || frame.Src().Addr == c.Info().Addr {
			continue
		}
		if deliver, reply := c.agent.Handle(frame); deliver != nil {
			buffers[i], buffers[filled] = buffers[filled], deliver
			filled++
		} else if reply != nil {
			c.answer(reply)
		}
	}
	for ; filled < len(buffers) && c.own.Len() > 0; filled++ {
		frame := c.own.Pop()
		buffers[filled], c.spare = append(buffers[filled][:0], frame...), append(c.spare, frame)
		c.Wake() // for the next one, or for a Send that was refused
	}
	if c.own.Len() > 0 {
		c.Wake()
	}
	return filled, err
}

// answer sends a reply of the agent's. If that is lost, the question is repeated.
func (c *claimed) answer(reply wire.Frame) {
	c.reply[0] = reply
	_, _ = c.Device.Send(c.reply[:])
	c.reply[0] = nil
}

func (c *claimed) Close() error { return errors.Join(c.Device.Close(), c.claim.Close()) }
