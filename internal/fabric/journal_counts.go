package fabric

import "github.com/vianet/vianet/faults"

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
// in use are counted in slots, which saves a look-up in the map for each.
type tallies struct {
	slots   [1 << slotBits]slot
	evicted map[selection]int
}

const slotBits = 9

type slot struct {
	selection
	count int
}

// next counts a frame, and returns its place from 1.
func (t *tallies) next(s selection) int {
	const spread = 0x9E3779B97F4A7C15 // Fibonacci hashing
	slot := &t.slots[(s.place^s.kind*spread)*spread>>(64-slotBits)]
	if slot.selection != s {
		if slot.count != 0 {
			t.evicted[slot.selection] = slot.count
		}
		slot.selection, slot.count = s, t.evicted[s]
	}
	slot.count++
	return slot.count
}

// nth returns the frame's place among those that its placed rule would select.
func (t *tallies) nth(d *faults.Frame, cable int) int {
	s := selecting(d.From, d.To, cable)
	ofAll := t.next(s)
	switch {
	case d.Type.Numbered():
		return 0
	case !d.Selectable():
		return ofAll
	}
	s.kind = uint64(d.Conn)<<32 | uint64(d.Protocol)<<8 | uint64(d.Type) // a Protocol has 24 bits
	return t.next(s)
}

// number returns the frame's place in its conversation.
func (t *tallies) number(d *faults.Frame) int {
	s := selecting(min(d.From, d.To), max(d.From, d.To), eitherWay)
	s.kind = uint64(d.Conn)
	return t.next(s)
}
