package faults

import "github.com/vianet/vianet/units"

// RecordedWhole reports whether the rule is a partition, a drop with At or For, or has a trigger, which another
// node may fire next time. A recording keeps such a rule as it is, in place of one rule for each frame that it hit.
func (r Rule) RecordedWhole() bool {
	return r.Separates() || r.Drop && (r.At != 0 || r.For != 0) || r.Triggered()
}

// Separates reports whether the rule is a partition, in either form.
func (r Rule) Separates() bool { return len(r.Partition)+len(r.Isolate) > 0 }

// Recorded returns the part of the rule that a recording keeps: all but what it
// does to single frames, which become rules of their own. It reports false if
// no action is left.
func (r Rule) Recorded() (Rule, bool) {
	if !r.RecordedWhole() {
		r.Loss, r.Drop, r.Reset, r.Duplicate, r.Corrupt = nil, false, false, nil, nil
		r.Reorder, r.Gap, r.Within, r.Hold = nil, 0, 0, 0
	}
	return r, r.Validate() == nil
}

// CutsOff reports whether the rule takes nodes or links out of reach, rather than picking frames.
func (r Rule) CutsOff() bool {
	return r.Separates() || len(r.Down)+len(r.Crash)+len(r.Pause) > 0 || r.Drop && r.Match.IsZero() && r.Count == 0
}

// Placed reports whether the rule picks out single frames, as those of a recording do.
func (r Rule) Placed() bool { return r.Match.Nth != 0 || r.Match.Attempt != 0 || r.Match.Seq != nil }

// Random reports whether the seed decides which frames the rule loses, copies, reorders or corrupts.
func (r Rule) Random() bool {
	uncertain := func(c units.Chance) bool { return c > 0 && c < units.Always }
	return uncertain(orZero(r.Loss).Rate) || uncertain(orZero(r.Duplicate).Rate) || uncertain(orZero(r.Reorder)) || uncertain(orZero(r.Corrupt))
}

// OnlyShapes reports whether delay, jitter and a rate with no limit are the rule's only actions.
func (r Rule) OnlyShapes() bool {
	r.Delay, r.Jitter, r.Rate = nil, nil, 0
	return r.Limit == 0 && r.Validate() != nil
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
