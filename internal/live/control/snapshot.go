package control

import (
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/fabric/feed"
	"github.com/vianet/vianet/watch"
)

// Snapshot is how a watch.Snapshot, or just its Status, crosses a connection. The
// other fields hold what the JSON of a watch.Snapshot would lose or be slow for.
type Snapshot struct {
	Counters watch.Snapshot
	Rules    []faults.Rule
	// Discriminators are those of the connections, and need not be UTF-8.
	Discriminators [][]byte
	// Pairs are packed by package feed, since there may be a million.
	Pairs []byte
}

// PackSnapshot prepares s to be sent.
func PackSnapshot(s watch.Snapshot) Snapshot {
	packed := Snapshot{Counters: s, Pairs: feed.AppendPairs(nil, s.Pairs)}
	packed.Counters.Pairs = nil
	for _, status := range s.Rules {
		packed.Rules = append(packed.Rules, status.Rule)
	}
	for _, conn := range s.Connections {
		packed.Discriminators = append(packed.Discriminators, []byte(conn.Discriminator))
	}
	return packed
}

// Unpack undoes PackSnapshot, and adds the supervisor's PID as the client sees it.
func (p Snapshot) Unpack(from *Address) watch.Snapshot {
	s := p.Counters
	s.PID, s.Pairs = from.PID, feed.UnpackPairs(p.Pairs)
	for i, rule := range p.Rules {
		s.Rules[i].Rule = rule
	}
	for i, discriminator := range p.Discriminators {
		s.Connections[i].Discriminator = string(discriminator)
	}
	return s
}
