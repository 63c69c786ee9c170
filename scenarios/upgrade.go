package scenarios

import (
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/units"
)

// upgrade writes the defaults of format version 1 into the rules of a case, so that a recording of that
// version replays as it was made.
func (c *Case) upgrade() {
	c.Faults = slices.Clone(c.Faults) // cases may share them
	for i := range c.Faults {
		r := &c.Faults[i]
		placed := r.Reorder != nil && *r.Reorder == units.Always && r.Gap != 0
		if r.Reorder != nil && r.Within == 0 && (placed || c.Found != nil) {
			r.Within = time.Millisecond
		}
		draws := r.Jitter != nil || r.Loss != nil || r.Corrupt != nil ||
			r.Reorder != nil && *r.Reorder != units.Always || r.Duplicate != nil && r.Duplicate.Rate != units.Always
		r.LegacyDraws = r.LegacyDraws || draws && c.Found != nil
	}
}

// version returns the oldest version of the format that gives the scenario's rules
// their meaning, so that a plain file still opens in the first release.
func (s *Scenario) version() int {
	newer := func(r faults.Rule) bool {
		return r.Reorder != nil || r.LegacyDraws || r.Match.Opener != "" || r.Match.Discriminator != nil
	}
	for _, c := range s.Cases {
		if c.Found != nil || c.Hunt != nil || len(c.CommandFaults) > 0 || slices.ContainsFunc(c.Faults, newer) {
			return FormatVersion
		}
	}
	return 1
}
