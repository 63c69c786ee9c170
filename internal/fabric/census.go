package fabric

import (
	"encoding/binary"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/recent"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/via/wire"
)

// describe reads what rules and routes need from the frame's headers.
func (p *packet) describe() {
	d := &p.frame
	d.Size = len(p.data)
	whole := true
	if frame, isVI := wire.Parse(p.data); isVI {
		d.Protocol, d.Type, d.Seq, d.Attempt = faults.ProtocolVIA, frame.Type(), frame.Seq(), frame.Attempt()
		d.FromPort, d.ToPort = frame.Src().Port, frame.Dst().Port
	} else if len(p.data) >= nic.HeaderSize {
		d.Protocol = faults.Protocol(binary.BigEndian.Uint16(p.data[nic.HeaderSize-2:])) << 8
		if d.Protocol == faults.ProtocolIPv4 {
			whole = describeIPv4(d, p.data[nic.HeaderSize:])
		}
	}
	p.flow = uint64(d.From)<<48 | uint64(d.To)<<32
	if whole { // only the first fragment has ports, and all must go the same way
		p.flow |= uint64(d.FromPort)<<16 | uint64(d.ToPort)
	}
}

// describeIPv4 reports whether the datagram is whole, rather than a fragment.
func describeIPv4(d *faults.Frame, ip []byte) (whole bool) {
	const (
		minHeader     = 20
		moreFragments = 0x2000
		offsetMask    = 0x1FFF
	)
	if len(ip) < minHeader {
		return true
	}
	d.Protocol |= faults.Protocol(ip[9])
	header, fragment := 4*int(ip[0]&0xF), binary.BigEndian.Uint16(ip[6:])
	hasPorts := d.Protocol == faults.ProtocolTCP || d.Protocol == faults.ProtocolUDP
	if hasPorts && fragment&offsetMask == 0 && header >= minHeader && len(ip) >= header+4 {
		d.FromPort, d.ToPort = binary.BigEndian.Uint16(ip[header:]), binary.BigEndian.Uint16(ip[header+2:])
	}
	return fragment&(moreFragments|offsetMask) == 0
}

// census completes each frame's identity with numbers that come out the same in
// every run, as connection IDs and ports do not.
type census struct {
	conns recent.Map[connKey, *conn]
	// earlier has those of the run before, some of which may go on in this one.
	earlier recent.Map[connKey, *conn]
	// opened counts the connections of each pair.
	opened map[pair]uint32
	// others counts the frames of no connection.
	others recent.Map[streamKey, uint32]
	// latest spares each node the look-up while it stays with one connection.
	latest  []cachedConn
	lookups int
}

// A pair is two nodes, the lower first.
type pair [2]uint16

type connKey struct {
	id    wire.ConnID
	nodes pair
}

type conn struct {
	number uint32
	// frames counts by direction and type.
	frames [2][wire.Ping]uint32
	total  uint32
	handshake
	row     *row    // nil until a viewer has it counted
	evicted []tally // the journal's
}

type cachedConn struct {
	key  connKey
	conn *conn
	// expires is a count of look-ups, after which conns must hear that the
	// connection is still in use.
	expires int
}

type streamKey struct {
	from, to uint16
	protocol faults.Protocol
	kind     wire.Type
}

// newCensus remembers enough connections for every node to talk to every other,
// within bounds. One that is forgotten gets a new number if it speaks again.
func newCensus(nodes int) census {
	const least, most = 1 << 14, 1 << 19
	size := min(max(least, min(nodes, 1<<10)*nodes), most)
	c := census{latest: make([]cachedConn, nodes)}
	c.conns.Size, c.others.Size = size, size
	return c
}

// identify sets Conn and Ordinal. It must see a frame once, before any corruption.
func (c *census) identify(p *packet) {
	d := &p.frame
	if d.Type < wire.Data || d.Type >= wire.Ping { // a ping is no connection, and must not shift their numbers
		key := streamKey{d.From, d.To, d.Protocol, d.Type}
		d.Ordinal, _ = c.others.Get(key)
		c.others.Put(key, d.Ordinal+1)
		return
	}
	id := wire.Frame(p.data).Conn()
	key := connKey{id.Requester(), pair{min(d.From, d.To), max(d.From, d.To)}}
	cached := &c.latest[d.From]
	if cached.key != key || c.lookups >= cached.expires {
		*cached = cachedConn{key: key, conn: c.find(key)}
		cached.expires = c.lookups + c.conns.Size/2
	}
	frames := &cached.conn.frames[0]
	if d.From > d.To {
		frames = &cached.conn.frames[1]
	}
	d.Conn, d.Ordinal = cached.conn.number, frames[d.Type]
	frames[d.Type]++
	cached.conn.total++
	p.conn, p.number, p.toAcceptor = cached.conn, cached.conn.total, id != key.id
	if d.Type >= wire.ConnectRequest {
		frame, _ := wire.Parse(p.data)
		p.conn.hear(frame)
	}
}

func (c *census) find(key connKey) *conn {
	c.lookups++
	found, known := c.conns.Get(key)
	if !known {
		if c.opened == nil {
			c.opened = map[pair]uint32{}
		}
		c.opened[key.nodes]++
		found = &conn{number: c.opened[key.nodes]}
		if old, goesOn := c.earlier.Get(key); goesOn {
			found.handshake = old.handshake
		}
		c.conns.Put(key, found)
	}
	return found
}
