package fabric

import "github.com/vianet/vianet/sched"

// calendar is a binary heap of waiting packets, by time and then by who began
// to wait first. Of a line it holds only the head, so its size follows the links
// that are busy and not the frames on them. It is not container/heap, whose
// calls through an interface would cost more than the rest of a hop.
//
// Nor is it timers.Heap, which lets any entry be moved, and so writes to an entry's
// owner at every level of a sift. Only held packets need that here, and a frame
// that merely crosses a link would pay for it on every hop.
type calendar struct {
	events  []event
	tickets uint64
}

// An event repeats its packet's keys, so that sifting touches no packet.
type event struct {
	due    sched.Time
	ticket uint64
	packet *packet
	// held packets can be removed early, and so are told their slot.
	held bool
}

func (e *event) before(other *event) bool {
	return e.due < other.due || e.due == other.due && e.ticket < other.ticket
}

// stamp begins a wait.
func (c *calendar) stamp(p *packet, due sched.Time) {
	c.tickets++
	p.due, p.ticket = due, c.tickets
}

func eventOf(p *packet) event { return event{p.due, p.ticket, p, p.line == nil} }

func (c *calendar) push(p *packet) {
	c.events = append(c.events, event{})
	c.rise(len(c.events)-1, eventOf(p))
}

// pop removes the first packet, also from its line, whose next takes its place.
func (c *calendar) pop() *packet {
	p := c.events[0].packet
	if l := p.line; l != nil {
		l.packets.Pop()
		if l.packets.Len() > 0 {
			c.sink(0, *l.packets.At(0))
			return p
		}
	}
	c.remove(0)
	return p
}

func (c *calendar) remove(slot int) {
	last := len(c.events) - 1
	moved := c.events[last]
	c.events[last].packet, c.events = nil, c.events[:last]
	switch {
	case slot == last:
	case slot > 0 && moved.before(&c.events[(slot-1)/2]):
		c.rise(slot, moved)
	default:
		c.sink(slot, moved)
	}
}

// extract removes and returns the packets that meet a condition.
func (c *calendar) extract(wanted func(*packet) bool) (found []*packet) {
	all := c.events
	c.events = nil
	for _, e := range all {
		if wanted(e.packet) {
			found = append(found, e.packet)
		} else {
			c.push(e.packet)
		}
	}
	return found
}

func (c *calendar) rise(slot int, e event) {
	for parent := (slot - 1) / 2; slot > 0 && e.before(&c.events[parent]); slot, parent = parent, (parent-1)/2 {
		c.place(slot, c.events[parent])
	}
	c.place(slot, e)
}

func (c *calendar) sink(slot int, e event) {
	for child := 2*slot + 1; child < len(c.events); slot, child = child, 2*child+1 {
		if child+1 < len(c.events) && c.events[child+1].before(&c.events[child]) {
			child++
		}
		if !c.events[child].before(&e) {
			break
		}
		c.place(slot, c.events[child])
	}
	c.place(slot, e)
}

func (c *calendar) place(slot int, e event) {
	c.events[slot] = e
	if e.held {
		e.packet.slot = slot
	}
}
