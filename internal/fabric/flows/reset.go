package flows

import (
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/trace"
)

// Resets returns the frames that reset the connection of a TCP segment: one for
// the segment's sender, and one for its receiver if that knows the connection.
// Each bears the sequence number that its receiver expects, as RFC 5961 demands.
func Resets(f *Frame, c *Conn, data []byte) (toSender, toReceiver []byte) {
	segment := data[f.layout.transport:]
	seq, ack := be.Uint32(segment[4:]), be.Uint32(segment[8:])
	if f.Type == faults.Syn {
		return f.reset(data, true, 0, seq+1), nil
	}
	// A receiver that has acknowledged nothing has sent a SYN, and wants that acknowledged.
	return f.reset(data, true, ack, seq), f.reset(data, false, c.tcp.streams[1-f.side()].ack, ack)
}

// reset builds a reset that goes the way of the frame in data, or back.
func (f *Frame) reset(data []byte, back bool, seq, ack uint32) []byte {
	const protocolTCP, hopLimit = 6, 64
	l, addresses := &f.layout, slices.Clone(f.addresses(data))
	frame, fromPort, toPort := slices.Clone(data[:l.network]), f.FromPort, f.ToPort
	if back {
		frame = slices.Concat(frame[6:12], frame[:6], frame[12:])
		addresses = slices.Concat(addresses[len(addresses)/2:], addresses[:len(addresses)/2])
		fromPort, toPort = toPort, fromPort
	}
	if l.isIPv6 {
		frame = slices.Concat(frame, []byte{6 << 4, 0, 0, 0, 0, tcpSize, protocolTCP, hopLimit}, addresses)
	} else {
		ip := slices.Concat([]byte{4<<4 | ipv4Size/4, 0, 0, ipv4Size + tcpSize, 0, 0, 0, 0, hopLimit, protocolTCP, 0, 0}, addresses)
		be.PutUint16(ip[10:], checksum(ip))
		frame = append(frame, ip...)
	}
	tcp := make([]byte, tcpSize)
	be.PutUint16(tcp, fromPort)
	be.PutUint16(tcp[2:], toPort)
	be.PutUint32(tcp[4:], seq)
	be.PutUint32(tcp[8:], ack)
	tcp[12], tcp[13] = tcpSize/4<<4, byte(trace.RST|trace.ACK)
	be.PutUint16(tcp[16:], checksum(slices.Concat(addresses, []byte{0, protocolTCP, 0, tcpSize}, tcp)))
	return append(frame, tcp...)
}

// checksum returns the Internet checksum of a few words.
func checksum(b []byte) uint16 {
	var sum uint32
	for word := range slices.Chunk(b, 2) {
		sum += uint32(be.Uint16(word))
	}
	sum = sum>>16 + sum&0xFFFF
	return ^uint16(sum + sum>>16)
}
