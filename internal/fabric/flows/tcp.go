package flows

import (
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
)

// tcpState is what a TCP connection has beyond a Conn. Its streams are by side: the lower node's first.
type tcpState struct {
	streams [2]stream
	// serverPort is a guess if the SYN was not seen.
	serverPort uint16
	// pooled is the connection's flow among those to any ephemeral port, if its server has one.
	pooled *flow
}

// socketPair returns the same hash for both directions of a TCP connection.
func socketPair(f *Frame, data []byte) wire.ConnID {
	addresses := f.addresses(data)
	end := func(address []byte, port uint16) uint64 {
		if len(address) == 4 {
			return uint64(be.Uint32(address))<<16 | uint64(port)
		}
		return mix.Pair(mix.Pair(be.Uint64(address), be.Uint64(address[8:])), uint64(port))
	}
	ends := [2]uint64{}
	ends[f.side()], ends[1-f.side()] = end(addresses[:len(addresses)/2], f.FromPort), end(addresses[len(addresses)/2:], f.ToPort)
	return wire.ConnID(mix.Pair(mix.Pair(0, ends[0]), ends[1]))
}

// identifyTCP is Identify for a TCP segment.
func (t *Table) identifyTCP(now sched.Time, f *Frame, data []byte) Place {
	segment := data[f.layout.transport:]
	seq, ack := be.Uint32(segment[4:]), be.Uint32(segment[8:])
	key := connKey{socketPair(f, data), pairOf(f), TCP}
	c := t.find(f.From, key)
	// A refused connection has given its number to the next try, so it can only ask or be refused again.
	if f.Type == faults.Syn && c.endsWithSyn(f.side(), seq) || c.refused && !f.Refusable() {
		t.forget(c)
		c = t.find(f.From, key)
	}
	switch {
	case f.Type == faults.Syn && (c.flow == nil || c.refused):
		c.refused, c.number, c.state, c.tcp.serverPort = false, 0, trace.Connecting, f.ToPort
		t.open(c, f.From)
	case c.flow == nil:
		t.adopt(c, f)
	}
	c.tcp.count(f, seq, ack)
	t.updateTCP(c, f)
	if c.tcp.pooled != nil {
		f.Pooled = c.tcp.pooled.Number
	}
	return t.place(now, c, f, f.From+1 == c.id.Opener)
}

// endsWithSyn reports whether a SYN belongs to a new connection that has this one's ports.
func (c *Conn) endsWithSyn(side int, seq uint32) bool {
	if own := &c.tcp.streams[side]; own.started {
		return own.base != seq+1
	}
	return c.flow != nil && c.state != trace.Connecting && !c.refused
}

// adopt takes a connection whose SYN was not seen. The lower port is likelier to be the server's.
func (t *Table) adopt(c *Conn, f *Frame) {
	opener := f.From
	if f.FromPort < f.ToPort {
		opener = f.To
	}
	c.tcp.serverPort = min(f.FromPort, f.ToPort)
	c.setFlow(t.services.unnumbered(opener, PortService(c.tcp.serverPort)))
}

// count gives a segment its place in its stream.
func (s *tcpState) count(f *Frame, seq, ack uint32) {
	own, peer := &s.streams[f.side()], &s.streams[1-f.side()]
	if f.Flags&trace.ACK != 0 {
		own.ack, f.Acked = ack, faults.Seq(max(peer.offset(ack), 0))
	}
	if f.Type == faults.Rst {
		f.Length = 0 // what a reset carries is no part of the stream
		return
	}
	if f.Flags&trace.SYN != 0 {
		seq++ // the flag takes a sequence number
		own.syns = increment(own.syns)
	}
	if own.high() > maxOffset {
		own.started, own.spans = false, own.spans[:0]
	}
	// Stray data before the SYN stays counted, or two segments would share an identity.
	if !own.started || f.Flags&trace.SYN != 0 && own.base != seq {
		own.started, own.base, own.fins = true, seq, 0
	}
	start := own.offset(seq)
	if start < 0 && f.Length > 0 && f.Type == faults.Data {
		f.Type, f.Length = faults.Ack, 0 // such as a keepalive with a byte of filler
	}
	f.Seq = faults.Seq(max(start, 0))
	if f.Length > 0 {
		var mixed []span
		f.Attempt, mixed = own.send(f.Seq, f.Seq+faults.Seq(f.Length))
		if mixed != nil {
			f.mixed = new(mixed)
		}
	}
	if f.Flags&trace.FIN != 0 {
		own.fins = increment(own.fins)
		f.FinAttempt = own.fins
	}
	switch f.Type {
	case faults.Syn, faults.SynAck:
		f.Attempt = own.syns
	case faults.Fin:
		f.Attempt = own.fins
	}
}

// updateTCP follows the state of the connection.
func (t *Table) updateTCP(c *Conn, f *Frame) {
	fromOpener, streams := f.From+1 == c.id.Opener, &c.tcp.streams
	switch {
	case c.over():
	case f.Type == faults.Rst && c.state == trace.Connecting && !fromOpener && streams[f.side()].syns == 0:
		c.state = trace.Refused
		// Any other numbered segment would share its identity with one of the next try's.
		if none := ([2]uint32{}); c.frames[faults.Data] == none && c.frames[faults.SynAck] == none && c.frames[faults.Fin] == none {
			t.refuse(c)
		}
	case c.state == trace.Connecting && (streams[0].syns == 0 || streams[1].syns == 0):
		// The server may answer from an earlier connection with these ports. The opener resets that one, and tries again.
	case f.Type == faults.Rst:
		c.state = trace.Broken
	case c.state == trace.Connected:
		if f.FinAttempt != 0 && streams[1-f.side()].fins != 0 {
			c.state = trace.Closed
		}
	case streams[0].started && streams[1].started && f.Flags&trace.SYN == 0:
		c.state = trace.Connected
		t.confirm(c)
	}
}

// identifyUDP is Identify for a datagram that has its ports.
func (t *Table) identifyUDP(now sched.Time, f *Frame) Place {
	port := f.servicePort()
	c := t.find(f.From, connKey{wire.ConnID(port), pairOf(f), UDP})
	if c.flow == nil {
		c.setFlow(&flow{Flow: Flow{Service: PortService(port)}})
		c.state, c.firstNode = trace.Connected, f.From
	} else if c.total == 1 {
		t.confirm(c) // a scan sends one datagram to each port
	}
	return t.place(now, c, f, f.From == c.firstNode)
}

// servicePort returns the port that is not ephemeral, the lower if neither is, or 0 if both are.
func (f *Frame) servicePort() uint16 {
	for _, port := range [2]uint16{min(f.FromPort, f.ToPort), max(f.FromPort, f.ToPort)} {
		if !isEphemeral(port) {
			return port
		}
	}
	return 0
}

func isEphemeral(port uint16) bool { return faults.Ephemeral.Contains(int(port)) }
