package fabric

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/internal/base/recent"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

// census completes each frame's identity with numbers that come out the same in
// every run, as connection IDs and ports do not.
type census struct {
	conns recent.Map[connKey, *conn]
	// earlier has those of the run before, some of which may go on in this one.
	earlier recent.Map[connKey, *conn]
	// ended has the connections that wait to be retired.
	ended queue.Queue[retiree]
	// opened counts the connections of each pair.
	opened map[pair]uint32
	flows  flowTable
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
	key connKey
	// number is zero until it sends in this run.
	number uint32
	flow   *flow
	// refusals is the flow's as of this connection, and refused is set once it has given the flow back.
	refusals uint32
	refused  bool
	// The first frame came from this node and port.
	firstNode, firstPort uint16
	// frames counts by direction and type.
	frames [2][wire.Ping]uint32
	total  uint32
	// inside counts its frames in the fabric, the last of which came or went at activeAt.
	inside   int
	activeAt sched.Time
	// retiring is set while it is in the census's ended.
	retiring bool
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
	c.conns.Size, c.others.Size, c.flows.services.Size = size, size, size
	c.opened, c.flows.draws = map[pair]uint32{}, map[pair]drawCounter{}
	return c
}

// follow takes over from the census of the run before. The connections that are
// still open come first in this run, in the order that they were opened. What is
// left of others must not shift any flow's number.
func (c *census) follow(old *census, isOpen func(node, port uint16) bool) {
	c.earlier = old.conns
	var open []*conn
	for _, was := range old.conns.All() {
		if was.flow.Number != 0 && !was.refused && was.goesOn() && isOpen(was.firstNode, was.firstPort) {
			open = append(open, was)
		}
	}
	slices.SortFunc(open, func(a, b *conn) int { return cmp.Compare(a.flow.serial, b.flow.serial) })
	for _, was := range open {
		is := &conn{key: was.key, handshake: was.handshake, firstNode: was.firstNode, firstPort: was.firstPort}
		c.open(is, was.flow.Opener-1)
		c.conns.Put(is.key, is)
	}
	c.flows.phase++
}

// other returns the node of the pair that is not the given one.
func (p pair) other(node uint16) uint16 { return p[0] ^ p[1] ^ node }

// open gives its flow to a connection whose handshake has been heard.
func (c *census) open(opened *conn, opener uint16) {
	opened.flow = c.flows.open(opener, opened.key.nodes.other(opener), opened.discriminator)
	opened.refusals = opened.flow.Refusals
}

// identify sets Flow, Conn and Ordinal. It must see a frame once, before any corruption.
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
	cached.conn.inside++
	p.conn, p.number, p.toAcceptor = cached.conn, cached.conn.total, id != key.id
	if d.Type >= wire.ConnectRequest {
		frame, _ := wire.Parse(p.data)
		p.conn.hear(frame)
	}
	if p.conn.flow == nil {
		c.assignFlow(p)
	}
	d.Flow = p.conn.flow.Flow
	d.Flow.Refusals = p.conn.refusals
	if d.Type == wire.NoMatch && d.Flow.Number != 0 && !p.conn.refused && !p.conn.goesOn() {
		p.conn.refused = true
		c.flows.refuse(p.conn.flow, key.nodes.other(d.Flow.Opener-1))
	}
}

// assignFlow takes the first frame of a connection.
func (c *census) assignFlow(p *packet) {
	opener := p.frame.To
	if p.toAcceptor {
		opener = p.frame.From
	}
	p.conn.firstNode, p.conn.firstPort = p.frame.From, p.frame.FromPort
	if _, leftOver := c.earlier.Get(p.conn.key); p.conn.named() && !leftOver {
		c.open(p.conn, opener)
		return
	}
	if p.conn.flow = c.flows.unnumbered(opener); p.conn.named() {
		p.conn.flow.Service = p.conn.discriminator.Service()
	}
}

func (c *census) find(key connKey) *conn {
	c.lookups++
	found, known := c.conns.Get(key)
	if !known {
		found = &conn{key: key}
		if old, goesOn := c.earlier.Get(key); goesOn {
			found.handshake = old.handshake
		}
		c.conns.Put(key, found)
	}
	if found.number == 0 {
		c.opened[key.nodes]++
		found.number = c.opened[key.nodes]
	}
	return found
}
