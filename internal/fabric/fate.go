package fabric

// A fate is how a packet ends.
type fate uint8

const (
	delivered fate = iota
	dropped
	overflowed
	unplanned
	unroutable
	oversized
)

// admit counts a new packet as inside. Each ends in exactly one call of finish.
func (f *Fabric) admit(p *packet) { f.tally(p, 1) }

func (f *Fabric) tally(p *packet, change int) {
	f.inFlight += change
	f.nodes[p.frame.From].inFlight += change
	if c := p.conn; c != nil { // the census counts a frame in, if it is no copy
		c.inside, c.activeAt = c.inside+change, f.now
	}
	if p.serial <= f.marked {
		f.unsettled += change
	}
	if !p.frame.Type.Idle() {
		f.busy += change
	}
}

// finish counts what became of a packet, and recycles it.
func (f *Fabric) finish(p *packet, end fate) {
	if f.journal != nil {
		// A frame that was lost before it had one node to go to has no entry, but it counts.
		if f.chart(p, end); f.journalled(p) {
			f.noteFate(p, end)
		}
	}
	if f.tap != nil && end != delivered {
		f.show(p, end)
	}
	if len(f.waits.overtakings) > 0 {
		f.noteOrder(p, end)
	}
	sender := &f.nodes[p.frame.From]
	switch c := &sender.counters; end {
	case delivered:
		c.Delivered++
		f.nodes[p.frame.To].received++
	case dropped:
		c.Dropped++
	case overflowed:
		c.Overflowed++
	case unplanned:
		c.Unplanned++
	case unroutable:
		c.Unroutable++
	case oversized:
		c.Oversized++
	}
	f.tally(p, -1)
	f.pool.recycle(p, &sender.memory)
}

// keep makes sure that the packet has memory of its own. If there is none to
// be had, it finishes the packet and returns false.
func (f *Fabric) keep(p *packet) bool {
	if p.owned || f.pool.own(p, &f.nodes[p.frame.From].memory) {
		return true
	}
	f.finish(p, unplanned)
	return false
}

// clone returns a copy of p with no steps to take, or nil if it was lost for
// want of memory.
func (f *Fabric) clone(p *packet) *packet {
	c := f.pool.packet()
	c.journey, c.data, c.hits = p.journey, p.data, append(c.hits, p.hits...)
	if f.admit(c); !f.keep(c) {
		return nil
	}
	return c
}
