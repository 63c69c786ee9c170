package fabric

import (
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/sched"
)

const (
	// retireAfter is how long an ended connection must be silent to be forgotten. An
	// end that had missed the news would have spoken many times by then.
	retireAfter = 15 * time.Second
	// wakeGrace is for a node that was paused, whose keepalives are all overdue.
	wakeGrace = 2 * time.Second
)

// A retiree is an ended connection, and when to see whether it can be forgotten.
type retiree struct {
	conn *conn
	due  sched.Time
}

// retire lines up a connection that has just ended, and forgets a few that ended
// long ago, so that the memory of a cluster that stays up does not creep.
func (f *Fabric) retire(ended *conn) {
	line := &f.census.ended
	if line.Len() >= f.census.conns.Size {
		line.Pop() // the census's own bound sees to that one
	}
	ended.retiring = true
	line.Push(retiree{ended, f.now.Add(retireAfter)})
	// Most need two looks, as the last answers follow the frame that ends a connection.
	for looks := 0; looks < 4 && line.At(0).due <= f.now; looks++ {
		switch c := line.Pop().conn; {
		case !c.over(): // a refused request is being tried again
			c.retiring = false
		case f.maySpeak(c):
			line.Push(retiree{c, f.now.Add(retireAfter)})
		default:
			f.forget(c)
		}
	}
}

// maySpeak reports whether a connection's silence is too short, or may be the work of a rule.
func (f *Fabric) maySpeak(c *conn) bool {
	for _, i := range c.key.nodes {
		if n := &f.nodes[i]; n.haltedBy.Health() == faults.Paused || f.now.Sub(n.resumedAt) < wakeGrace {
			return true
		}
	}
	return c.inside > 0 || f.now.Sub(c.activeAt) < retireAfter
}

func (f *Fabric) forget(c *conn) {
	if known, _ := f.census.conns.Get(c.key); known != c { // crowded out already, and perhaps back under a new number
		return
	}
	f.census.conns.Delete(c.key)
	for _, i := range c.key.nodes {
		f.census.latest[i] = cachedConn{}
		f.nodes[i].agent.Forget(c.key.id)
	}
}
