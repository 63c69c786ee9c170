package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/forge"
	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/trace"
)

// sendSegments runs in a node with the arguments STEP FLOWS, and plays one step of
// so many TCP connections from n1 to n2: syn, syn-ack, or data for a second. The
// addresses are no node's, so that the receiving kernel drops each frame.
func sendSegments(args []string) (readings, error) {
	flags, known := map[string]trace.Flags{"syn": trace.SYN, "syn-ack": trace.SYN | trace.ACK, "data": trace.ACK}[args[0]]
	flows, err := strconv.Atoi(args[len(args)-1])
	if !known || err != nil {
		return nil, errors.New("usage: segments syn|syn-ack|data FLOWS")
	}
	network, err := cluster.Find("")
	if err != nil {
		return nil, err
	}
	before, err := network.Status()
	if err != nil {
		return nil, err
	}
	// The kernel would otherwise look for each frame's socket, which is slower among many flows.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_early_demux", []byte("0"), 0); err != nil {
		return nil, err
	}
	socket, err := packet.Open()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := socket.Bypass(); err != nil { // so that sending is cheaper than forwarding
		return nil, err
	}
	after, checks, busy := before, 0, 0
	backlog := func(sent int) int { return sent - int(after.Frames.Sent-before.Frames.Sent) }
	// Frames that overflowed the fabric's ring would leave holes in the streams, which real TCP does not.
	keepUp := func(sent int) (err error) {
		for err == nil && backlog(sent) > segmentWindow {
			if after, err = network.Status(); after.Frames.Unplanned > before.Frames.Unplanned {
				return errors.New("the fabric's ring overflowed")
			}
			checks++
			if backlog(sent) > 2*packet.Batch {
				busy++
			}
		}
		return err
	}
	headers := segmentHeaders(before, flags, flows)
	began := time.Now()
	if err := sendRoundRobin(packet.NewSender(socket), headers, flags == trace.ACK, keepUp); err != nil {
		return nil, err
	}
	if flags == trace.ACK && 2*busy < checks {
		return nil, errors.New("the fabric mostly had no backlog, so this would time the sender")
	}
	after, err = network.Status()
	return readings{"busy": float64(busy), "checks": float64(checks), "per_second": float64(after.Frames.Delivered-before.Frames.Delivered) / time.Since(began).Seconds()}, err
}

const (
	segmentHeader = 54
	segmentSeqAt  = 38
	// segmentWindow is how many frames may wait for the fabric.
	segmentWindow = 6000
)

// segmentHeaders returns the start of each flow's frames.
func segmentHeaders(status cluster.Status, flags trace.Flags, flows int) (headers [][]byte) {
	end := func(node int, port int) forge.Socket {
		mac, _ := net.ParseMAC(status.Nodes[node].MAC) // the cluster wrote it
		return forge.Socket{MAC: nic.Addr(mac), AddrPort: netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(node + 1)}), uint16(port))}
	}
	for flow := range flows {
		s := forge.Segment{From: end(0, 33000+flow), To: end(1, 80), Flags: flags, Ack: 1}
		switch flags {
		case trace.SYN | trace.ACK:
			s.From, s.To = s.To, s.From
		case trace.ACK:
			s.Seq, s.Payload = 1, make([]byte, fullFrame-segmentHeader)
		}
		headers = append(headers, slices.Clone(s.Frame()[:segmentHeader]))
	}
	return headers
}

// sendRoundRobin sends each flow's handshake frame once, or else data for a second.
func sendRoundRobin(sender *packet.Sender, headers [][]byte, data bool, keepUp func(sent int) error) error {
	eth0, err := net.InterfaceByName("eth0")
	if err != nil {
		return err
	}
	frames, ifindexes := make([][]byte, packet.Batch), slices.Repeat([]int{eth0.Index}, packet.Batch)
	for i := range frames {
		frames[i] = make([]byte, fullFrame)
	}
	for sent, end := 0, time.Now().Add(time.Second); data && time.Now().Before(end) || !data && sent < len(headers); {
		for _, frame := range frames {
			copy(frame, headers[sent%len(headers)])
			if data {
				binary.BigEndian.PutUint32(frame[segmentSeqAt:], uint32(1+sent/len(headers)*(fullFrame-segmentHeader)))
			}
			sent++
		}
		if _, errno := sender.Send(frames, ifindexes); errno != 0 {
			return fmt.Errorf("send: %w", errno)
		}
		if err := keepUp(sent); err != nil {
			return err
		}
	}
	return nil
}
