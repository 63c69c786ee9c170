package fabric

import (
	"slices"

	"github.com/vianet/vianet/faults"
)

// MarkMissingConns sets NoConn on each rule that names a connection which this run has not had.
func (f *Fabric) MarkMissingConns(rules []faults.Status) {
	for i := range rules {
		if s := &rules[i]; s.Matched == 0 && s.Rule.Match.Conn != 0 {
			s.NoConn = !f.hadConn(&s.Rule)
		}
	}
}

func (f *Fabric) hadConn(rule *faults.Rule) bool {
	m := &rule.Match
	from, to := f.indices(rule.From, rule.Between), f.indices(rule.To, rule.Between)
	selects := func(a, b uint16) bool {
		return (from == nil || slices.Contains(from, a)) && (to == nil || slices.Contains(to, b))
	}
	joins := func(a, b uint16) bool { return selects(a, b) || selects(b, a) }
	if m.Opener == "" || m.Discriminator == nil {
		for nodes, opened := range f.census.opened {
			if int(opened) >= m.Conn && joins(nodes[0], nodes[1]) {
				return true
			}
		}
		return false
	}
	opener, service := f.indices([]string{m.Opener})[0], m.Discriminator.Service()
	for peer := range uint16(len(f.nodes)) {
		if !joins(opener, peer) {
			continue
		}
		if s, known := f.census.flows.services.Get(serviceKey{opener, peer, service}); known && int(s.opened) >= m.Conn {
			return true
		}
	}
	return false
}

// indices resolves the names of a rule that has been compiled.
func (f *Fabric) indices(lists ...[]string) (nodes []uint16) {
	for _, name := range slices.Concat(lists...) {
		index, _ := f.topology.Index(name)
		nodes = append(nodes, uint16(index))
	}
	return nodes
}
