package rules

import (
	"slices"

	"github.com/vianet/vianet/internal/fabric/flows"
)

// key packs the fields that a rule can pin to one value, so that comparing
// them all takes a few masked words.
type key struct{ path, place, kind, flow, service uint64 }

// noCable stands for the cable of a rule between nodes.
const noCable = -1

func keyOf(f *flows.Frame, cable int) key {
	return key{
		path:  uint64(f.From)<<48 | uint64(f.To)<<32 | uint64(f.Protocol),
		place: uint64(f.Conn)<<32 | uint64(f.Seq),
		kind:  uint64(uint32(cable))<<32 | uint64(f.Type)<<16 | uint64(f.Attempt),

		flow:    uint64(f.Flow.Opener)<<32 | uint64(f.Flow.Number),
		service: f.Flow.Service,
	}
}

func (k key) and(mask key) key {
	return key{k.path & mask.path, k.place & mask.place, k.kind & mask.kind, k.flow & mask.flow, k.service & mask.service}
}

// A filter is the part of a rule's selection that depends on the frame alone.
type filter struct {
	mask, want key
	cable      int
	// rest is nil if the key says it all.
	rest *conditions
}

// conditions are what a key cannot express. A zero field selects every frame.
type conditions struct {
	from, to, between []uint16 // sorted
	groups            map[uint16]int
	size, port        int
}

// passes reports whether the rule selects a frame that has crossed a cable.
// Rules between nodes see it only after the first.
func (s *filter) passes(f *flows.Frame, k *key, first bool) bool {
	mask, want := &s.mask, &s.want
	return (first || s.cable != noCable) &&
		k.path&mask.path == want.path && k.place&mask.place == want.place && k.kind&mask.kind == want.kind &&
		k.flow&mask.flow == want.flow && k.service&mask.service == want.service &&
		(s.rest == nil || s.rest.holdFor(f))
}

func (c *conditions) holdFor(f *flows.Frame) bool {
	return among(c.from, f.From) && among(c.to, f.To) &&
		among(c.between, f.From) && among(c.between, f.To) &&
		(c.size == 0 || c.size == f.Size) &&
		(c.port == 0 || c.port == int(f.FromPort) || c.port == int(f.ToPort)) &&
		(c.groups == nil || c.separates(f))
}

func (c *conditions) separates(f *flows.Frame) bool {
	from, fromListed := c.groups[f.From]
	to, toListed := c.groups[f.To]
	return fromListed && toListed && from != to
}

func among(nodes []uint16, node uint16) bool {
	_, found := slices.BinarySearch(nodes, node)
	return found || len(nodes) == 0
}
