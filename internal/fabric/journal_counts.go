package fabric

import (
	"slices"

	"github.com/vianet/vianet/internal/vi/wire"
)

// A selection is the frames that one nth counts: those between two nodes or on
// one cable, of one kind or of any. It is two words, to be quick to compare.
type selection struct{ place, kind uint64 }

// Places that are no cable.
const (
	betweenNodes = -1
	eitherWay    = -2 // a conversation
)

func selecting(from, to uint16, cable int) selection {
	return selection{place: uint64(from)<<48 | uint64(to)<<32 | uint64(uint32(cable))}
}

// tallies counts the frames of each selection. A frame is in several, so those
// in use are counted in slots, which saves a look-up for each.
type tallies struct {
	slots [1 << slotBits]slot
	// evicted has the rest, except those of a connection or a flow. That keeps its
	// own, so that they go when the census forgets it.
	evicted map[selection]int
}

const slotBits = 9

type tally struct {
	selection
	count int
}

type slot struct {
	tally
	owner *[]tally
}

// next counts a frame, and returns its place from 1. Owner is the list of the
// connection or flow that s names, if any.
func (t *tallies) next(s selection, owner *[]tally) int {
	const spread = 0x9E3779B97F4A7C15 // Fibonacci hashing
	slot := &t.slots[(s.place^s.kind*spread)*spread>>(64-slotBits)]
	if slot.selection != s {
		t.evict(slot)
		slot.tally, slot.owner = tally{s, t.take(s, owner)}, owner
	}
	slot.count++
	return slot.count
}

func (t *tallies) evict(s *slot) {
	if s.owner != nil {
		*s.owner = append(*s.owner, s.tally)
	} else if s.count != 0 {
		t.evicted[s.selection] = s.count
	}
}

// take returns the count of a selection that is in no slot.
func (t *tallies) take(s selection, owner *[]tally) int {
	if owner == nil {
		return t.evicted[s]
	}
	i := slices.IndexFunc(*owner, func(other tally) bool { return other.selection == s })
	if i < 0 {
		return 0
	}
	count := (*owner)[i].count
	*owner = slices.Delete(*owner, i, i+1)
	return count
}

// nth returns the frame's place among those that its placed rule would select.
func (t *tallies) nth(p *packet, cable int) int {
	d := &p.frame
	s := selecting(d.From, d.To, cable)
	ofAll := t.next(s, nil)
	switch {
	case d.Type == wire.ConnectRequest: // each refused request of a flow has a first attempt
		s.kind = uint64(d.Attempt) << 8
	case d.Type.Numbered():
		return 0
	case !d.Selectable():
		return ofAll
	}
	if p.conn == nil {
		s.kind = uint64(d.Protocol)<<8 | uint64(d.Type) // a Protocol has 24 bits
		return t.next(s, nil)
	}
	s.kind |= uint64(p.conn.flow.serial)<<32 | uint64(d.Type)
	return t.next(s, &p.conn.flow.evicted)
}

// number returns the frame's place in its conversation.
func (t *tallies) number(p *packet) int {
	d := &p.frame
	s := selecting(min(d.From, d.To), max(d.From, d.To), eitherWay)
	if p.conn == nil {
		return t.next(s, nil)
	}
	s.kind = uint64(d.Conn)
	return t.next(s, &p.conn.evicted)
}
