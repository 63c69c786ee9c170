package fabric

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
)

// maxConnections bounds the table of connections. When it is full, the half
// that has been silent longest goes.
const maxConnections = 4096

// traffic counts frames by pair and by connection.
type traffic struct {
	// pairs is by sender and then receiver. A row is nil until its node sends.
	pairs [][]pairCounters
	rows  []*row
	// turn orders the rows by their latest frames.
	turn uint64
	// after is the serial of the last frame of earlier runs.
	after uint64
}

type pairCounters struct{ frames, bytes, lost, arrived uint64 }

// A row is a connection in the table.
type row struct {
	trace.Connection
	conn *conn
	// table is nil once the row has been let go.
	table *traffic
	turn  uint64
	// ahead is how far the fabric's clock is ahead of each end's, at most.
	ahead [2]sched.Time
	// left is set for an end whose port has closed, which a killed program's does without a frame.
	left [2]bool
}

func newTraffic(nodes int) *traffic { return &traffic{pairs: make([][]pairCounters, nodes)} }

// release keeps the connections, which outlast a table, from holding on to it.
func (t *traffic) release() {
	if t != nil {
		for _, r := range t.rows {
			r.conn.row = nil
		}
	}
}

func (t *traffic) count(now sched.Time, p *packet, lost bool) {
	d := &p.frame
	if t.pairs[d.From] == nil {
		t.pairs[d.From] = make([]pairCounters, len(t.pairs))
	}
	counters := &t.pairs[d.From][d.From]
	if p.addressed() {
		counters = &t.pairs[d.From][d.To]
	}
	if !p.duplicate {
		counters.frames++
		counters.bytes += uint64(d.Size)
	}
	if lost {
		counters.lost++
	} else {
		counters.arrived += uint64(d.Size)
	}
	// A connection of an earlier run has another number in this one.
	if p.conn == nil || p.serial <= t.after {
		return
	}
	r := p.conn.row
	if r == nil || r.table != t {
		r = t.add(p.conn)
	}
	t.turn++
	r.turn = t.turn
	r.count(now, p, lost)
}

func (t *traffic) add(c *conn) *row {
	if len(t.rows) == maxConnections {
		turns := make([]uint64, len(t.rows))
		for i, r := range t.rows {
			turns[i] = r.turn
		}
		slices.Sort(turns)
		t.rows = slices.DeleteFunc(t.rows, func(r *row) bool {
			if r.turn < turns[len(turns)/2] {
				r.table = nil
			}
			return r.table == nil
		})
	}
	// One that was let go and speaks again goes on from its old counts.
	if c.row == nil || c.row.table != nil {
		c.row = &row{conn: c, ahead: [2]sched.Time{sched.Never, sched.Never}}
	}
	c.row.table, t.rows = t, append(t.rows, c.row)
	return c.row
}

func (r *row) count(now sched.Time, p *packet, lost bool) {
	d, from, to := &p.frame, 1, 0
	if p.toAcceptor {
		from, to = 0, 1
	}
	r.Nodes[from], r.Nodes[to] = int(d.From), int(d.To)
	// An agent's port, which is 0, stands in until the acceptor's is known.
	r.Ports[from], r.Ports[to] = cmp.Or(d.FromPort, r.Ports[from]), cmp.Or(d.ToPort, r.Ports[to])
	r.Frames++
	if r.Bytes += uint64(d.Size); lost {
		r.Lost++
	}
	if p.duplicate {
		return
	}
	if d.Attempt > 1 && d.Type.Numbered() {
		r.Resent++
	}
	if d.Type > wire.Probe || p.corrupted {
		return
	}
	if feedback, _, ok := wire.Frame(p.data).Feedback(); ok {
		r.ahead[from] = min(r.ahead[from], p.sentAt-feedback.Stamp)
		if !lost && feedback.Echo != 0 && r.ahead[to] != sched.Never {
			r.RoundTrip = max(1, now.Sub(feedback.Echo+r.ahead[to]))
		}
	}
}

func (t *traffic) portClosed(node int, port uint16) {
	for _, r := range t.rows {
		for side := range r.left {
			r.left[side] = r.left[side] || r.Nodes[side] == node && r.Ports[side] == port
		}
	}
}

// state goes by the ports only if no frame has ended the connection.
func (r *row) state() trace.State {
	switch state := cmp.Or(r.conn.state, trace.Connected); {
	case state != trace.Connected && state != trace.Connecting, r.left == [2]bool{}:
		return state
	case r.left[0] && r.left[1]:
		return trace.Closed
	}
	return trace.Broken
}

// Traffic appends the pairs that have sent and the latest connections, if a
// viewer has them counted.
func (f *Fabric) Traffic(pairs []trace.Pair, connections []trace.Connection) ([]trace.Pair, []trace.Connection) {
	if f.tap == nil || f.tap.traffic == nil {
		return pairs, connections
	}
	for from, row := range f.tap.traffic.pairs {
		for to, c := range row {
			if c != (pairCounters{}) {
				pairs = append(pairs, trace.Pair{From: from, To: to, Frames: c.frames, Bytes: c.bytes, Lost: c.lost, Arrived: c.arrived})
			}
		}
	}
	for _, r := range f.tap.traffic.rows {
		c := r.Connection
		c.Number, c.Level, c.Discriminator = r.conn.number, r.conn.level, string(r.conn.discriminator)
		c.State = r.state()
		connections = append(connections, c)
	}
	return pairs, connections
}
