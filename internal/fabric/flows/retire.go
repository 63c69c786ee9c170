package flows

import (
	"time"

	"github.com/vianet/vianet/sched"
)

const (
	// forgetAfter is how long an ended connection must be silent to be forgotten. An
	// end that had missed the news would have sent many frames by then.
	forgetAfter = 15 * time.Second
	// forgetTCPAfter outlasts Linux's TIME-WAIT, during which an end may still answer.
	forgetTCPAfter = 75 * time.Second
	// resumeGrace is for a node that was paused, whose keepalives are all overdue.
	resumeGrace = 2 * time.Second
)

// An endedConn has the time at which to see whether it can be forgotten.
type endedConn struct {
	conn *Conn
	due  sched.Time
}

// retire queues a connection that has just ended, and forgets a few that ended
// long ago, so that the memory of a cluster that stays up does not grow.
func (t *Table) retire(now sched.Time, ended *Conn) {
	if t.ended.Len() >= t.conns.confirmed.Size {
		t.ended.Pop() // the bound of conns will evict that one
	}
	ended.listed = true
	t.ended.Push(endedConn{ended, now.Add(forgetAfter)})
	// Most are checked twice, as the last answers follow the frame that ends a connection.
	for checks := 0; checks < 4 && t.ended.At(0).due <= now; checks++ {
		switch c := t.ended.Pop().conn; {
		case !c.over(): // a refused request is being tried again
			c.listed = false
		case t.maySend(now, c):
			t.ended.Push(endedConn{c, now.Add(forgetAfter)})
		default:
			t.forget(c)
		}
	}
}

// maySend reports whether a connection's silence is too short, or may be the work of a rule.
func (t *Table) maySend(now sched.Time, c *Conn) bool {
	for _, node := range c.key.nodes {
		if t.nodes.RunningSince(node) > now.Add(-resumeGrace) {
			return true
		}
	}
	return c.inside > 0 || now.Sub(c.activeAt) < forgetAfter || c.tcp != nil && now.Sub(c.activeAt) < forgetTCPAfter
}

func (t *Table) forget(c *Conn) {
	if known, _ := t.conns.get(c.key); known != c { // evicted already, and perhaps back under a new number
		return
	}
	t.conns.delete(c.key)
	for _, node := range c.key.nodes {
		t.latest[node] = cachedConn{}
		if c.key.protocol == VIA {
			t.nodes.Forget(node, c.key.id)
		}
	}
}
