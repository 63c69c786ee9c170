package faults

import "github.com/vianet/vianet/internal/vi/wire"

// Selectable reports whether a Match can name the frame's protocol and type.
func (f *Frame) Selectable() bool {
	if f.Protocol == ProtocolVIA {
		return f.Type != 0 && f.Type <= wire.Invite
	}
	return f.Type == 0 && protoOf[f.Protocol] != ""
}

var protoOf = func() map[Protocol]Proto {
	names := map[Protocol]Proto{}
	for name, protocol := range protocols {
		names[protocol] = name
	}
	return names
}()

// Match returns what selects this frame alone among those of its direction. If
// its type is not Numbered, it is the nth of its kind, or of all frames if it is
// not Selectable.
func (f *Frame) Match(nth int) Match {
	switch {
	case f.Type == wire.Data:
		return Match{Type: f.Type, Conn: int(f.Conn), Seq: new(f.Seq), Attempt: int(f.Attempt)}
	case f.Type.Numbered():
		return Match{Type: f.Type, Conn: int(f.Conn), Attempt: int(f.Attempt)}
	case !f.Selectable():
		return Match{Nth: nth}
	case f.Protocol == ProtocolVIA:
		return Match{Type: f.Type, Conn: int(f.Conn), Nth: nth}
	}
	return Match{Proto: protoOf[f.Protocol], Nth: nth}
}

// Outage reports whether the rule cuts traffic off, rather than picking frames.
// A recording keeps such a rule as it is.
func (r Rule) Outage() bool { return len(r.Partition) > 0 || r.Drop && (r.At != 0 || r.For != 0) }

// Recorded returns the part of the rule that a recording keeps: all but what it
// does to single frames, which become rules of their own. It reports false if
// no action is left.
func (r Rule) Recorded() (Rule, bool) {
	if !r.Outage() {
		r.Loss, r.Drop, r.Reorder, r.Gap, r.Within, r.Duplicate, r.Corrupt, r.Hold = nil, false, nil, 0, 0, nil, nil, 0
	}
	return r, r.Validate() == nil
}
