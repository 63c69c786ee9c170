package rules

import (
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/fabric/flows"
	"github.com/vianet/vianet/sched"
)

// NamesARP reports whether any rule, active or not, has "proto: arp".
func (e *Engine) NamesARP() bool {
	return slices.ContainsFunc(e.rules, func(r *Instance) bool { return r.rule.Match.Proto == faults.ARP })
}

// Separates reports whether a partition would now drop a frame at the end of its first cable. It counts nothing.
func (e *Engine) Separates(now sched.Time, f *flows.Frame, data []byte, cable int) bool {
	k := keyOf(f, cable)
	return slices.ContainsFunc(e.rules, func(r *Instance) bool {
		return r.filter.separates && r.window.open(now) && r.filter.passes(f, data, &k, true)
	})
}
