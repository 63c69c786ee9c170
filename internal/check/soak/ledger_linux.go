package main

import (
	"fmt"
	"sync"
	"time"
)

type role string

const (
	client     role = "VI client"
	server     role = "VI server"
	echoClient role = "TCP client"
)

// An account is what one end knows of a stream that is over.
type account struct {
	Role         role
	Stream, Peer string
	Began        time.Time
	// Steps were acknowledged to a client, or arrived at a server.
	Posted, Steps int
	// Broke is why a client could not finish.
	Broke string
}

func (a account) ended(err error) account {
	if err != nil {
		a.Broke = err.Error()
	}
	return a
}

// A ledger holds the two ends of each stream against each other.
type ledger struct {
	mu sync.Mutex
	// single has the streams of which one end has been heard.
	single map[string]account
	// backAt is when a node last came back from a crash. While it is down, it is far off.
	backAt map[string]time.Time
	flowed map[flow]time.Time
	totals totals
}

type flow struct {
	node string
	role role
}

type totals struct{ streams, matched, broken, steps, echoes, rules, crashes, viewers int }

func newLedger() *ledger {
	return &ledger{single: map[string]account{}, backAt: map[string]time.Time{}, flowed: map[flow]time.Time{}}
}

func (l *ledger) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// excused reports whether the peer has been down since the stream began.
func (l *ledger) excused(a account) bool { return l.backAt[a.Peer].After(a.Began) }

func (l *ledger) enter(node string, a account) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.Broke != "" {
		if l.totals.broken++; !l.excused(a) {
			return fmt.Errorf("a %s lost %s, which had not crashed, after %d steps: %s", a.Role, a.Peer, a.Steps, a.Broke)
		}
	}
	if a.Steps > 0 {
		l.flowed[flow{node, a.Role}] = time.Now()
	}
	switch a.Role {
	case echoClient:
		l.totals.echoes += a.Steps
		return nil
	case client:
		l.totals.streams++
		l.totals.steps += a.Steps
	case server:
	}
	other, heard := l.single[a.Stream]
	if !heard {
		l.single[a.Stream] = a
		return nil
	}
	delete(l.single, a.Stream)
	l.totals.matched++
	return agree(a, other)
}

func agree(sender, receiver account) error {
	if sender.Role == server {
		sender, receiver = receiver, sender
	}
	switch {
	case sender.Role == receiver.Role:
		return fmt.Errorf("stream %s was accepted twice", sender.Stream)
	case receiver.Steps < sender.Steps || receiver.Steps > sender.Posted:
		return fmt.Errorf("stream %s from %s to %s: %d steps were posted and %d acknowledged, but %d arrived",
			sender.Stream, receiver.Peer, sender.Peer, sender.Posted, sender.Steps, receiver.Steps)
	}
	return nil
}

// balance is for when all streams are over, so that only a crash can have silenced an end.
func (l *ledger) balance() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.single {
		if !l.excused(a) {
			return fmt.Errorf("%s knows nothing of stream %s, of which its %s counted %d steps", a.Peer, a.Stream, a.Role, a.Steps)
		}
	}
	return nil
}

// checkFlow wants each node to have carried traffic in each role since the given time.
func (l *ledger) checkFlow(nodes []string, since time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, node := range nodes {
		for _, r := range []role{client, server, echoClient} {
			if l.flowed[flow{node, r}].Before(since) {
				return fmt.Errorf("traffic has stalled for the %s of %s", r, node)
			}
		}
	}
	return nil
}

func (l *ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.totals
	return fmt.Sprintf("%d VI streams (%d told by both ends) with %d steps, %d TCP echoes, %d rules, %d crashes that broke %d streams, %d viewers",
		t.streams, t.matched, t.steps, t.echoes, t.rules, t.crashes, t.broken, t.viewers)
}
