package fabric

import (
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/allocs"
	"github.com/vianet/vianet/internal/check/forge"
	"github.com/vianet/vianet/internal/fabric/flows"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

// churner has n1 ask n2 for ten connections a second, which the agent turns down.
type churner struct {
	*rig
	now  sched.Time
	conn wire.ConnID
}

func (c *churner) churn(length time.Duration) {
	request := forge.Step{Type: wire.ConnectRequest, Body: (&wire.Handshake{Level: 2, MTU: 1500, Key: []byte("snobody")}).Append(nil)}
	h := c.header(0, 1, 0)
	h.Dst.Port = wire.AgentPort
	for end := c.now.Add(length); c.now < end; c.now += 100 * ms {
		c.conn += 2
		h.Conn = (1000 + c.conn).Peer() // a frame bears the ID of its receiver's end
		c.Changes(c.now)
		if c.Send(c.now, 0, request.Frame(h)); len(c.log) == 0 {
			c.Send(c.now, 0, forge.Step{Type: wire.Reset}.Frame(h)) // as a requester gives up
		}
		c.log = nil
	}
}

func TestEndedConnectionsLeaveNothingBehind(t *testing.T) {
	c := churner{rig: newRig(t, instant(2),
		faults.Rule{Crash: names("n2"), For: 10 * time.Millisecond, Period: time.Second},
		faults.Rule{Pause: names("n1"), For: time.Second, Period: 11 * time.Second})}
	c.churn(2 * time.Minute)
	// Remembering them all takes 2 MB.
	if held := allocs.Held(func() { c.churn(10 * time.Minute) }); held > 32<<10 {
		t.Errorf("6,000 more connections took %d KiB", held>>10)
	}
	c.drain()
}

func TestAConnectionKeepsItsNumberWhileAnEndMaySpeak(t *testing.T) {
	const silence = time.Minute
	for name, test := range map[string]struct {
		last wire.Type
		rule faults.Rule
		want uint32
	}{
		"open":    {wire.Data, faults.Rule{From: names("n3"), Drop: true}, 1},
		"held":    {wire.Reset, faults.Rule{From: names("n3"), Hold: silence - time.Second}, 1},
		"paused":  {wire.Reset, faults.Rule{Pause: names("n3"), For: silence - time.Second}, 1},
		"retired": {wire.Reset, faults.Rule{From: names("n3"), Drop: true}, 2},
	} {
		c := churner{rig: newRig(t, instant(3), test.rule)}
		h := c.header(2, 1, 0)
		h.Type = test.last
		c.post(0, 2, h)
		c.churn(silence)
		next := flows.Frame{From: 2, To: 1}
		data := frameOf(c.header(2, 1, 0), frameSize)
		next.Describe(data)
		c.flows.Identify(c.now, &next, data)
		if got := next.Conn; got != test.want {
			t.Errorf("%s: it goes on as connection %d, want %d", name, got, test.want)
		}
	}
}
