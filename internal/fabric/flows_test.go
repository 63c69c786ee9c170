package fabric

import (
	"fmt"
	"slices"
	"testing"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/forge"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/units"
)

// A call is a connection from port 1 of one node to that of another.
type call struct {
	from, to int
	id       wire.ConnID
	key      string
}

func (r *rig) ask(c call, kind wire.Type, port uint16) {
	h := r.header(c.from, c.to, 0)
	h.Conn, h.Dst.Port = c.id.Peer(), port
	r.Send(r.now, c.from, forge.Step{Type: kind, Body: (&wire.Handshake{Level: 2, MTU: 1500, Key: []byte(c.key)}).Append(nil)}.Frame(h))
}

func (r *rig) open(calls ...call) {
	for _, c := range calls {
		r.ask(c, wire.ConnectRequest, 1)
	}
}

// refused sends a request that the agent answers with NoMatch.
func (r *rig) refused(c call) { r.ask(c, wire.ConnectRequest, wire.AgentPort) }

// talk sends data both ways, and returns which frames were lost.
func (r *rig) talk(c call, frames int) (lost []int) {
	for i := range 2 * frames {
		from, h := c.from, r.header(c.from, c.to, i/2)
		if h.Conn = c.id.Peer(); i%2 == 1 {
			from, h = c.to, r.header(c.to, c.from, i/2)
			h.Conn = c.id
		}
		r.log = nil
		if r.post(r.now, from, h); len(r.log) == 0 {
			lost = append(lost, i)
		}
	}
	return lost
}

func dropping(opener, discriminator string, conn int) faults.Rule {
	return faults.Rule{Match: faults.Match{Type: faults.Data, Opener: opener, Discriminator: new(faults.Discriminator(discriminator)), Conn: conn}, Drop: true}
}

func TestRulesSelectConnectionsByOpenerAndDiscriminator(t *testing.T) {
	calls := []call{{0, 1, 10, "sa"}, {1, 0, 20, "sa"}, {0, 1, 30, "s\x00\xff"}, {0, 1, 40, "sa"}, {0, 2, 50, "sa"}, {1, 0, 60, "s"}}
	a := new(faults.Discriminator("a"))
	for _, test := range []struct {
		match faults.Match
		want  []int
	}{
		{faults.Match{Opener: "n2"}, []int{1, 5}},
		{faults.Match{Discriminator: a}, []int{0, 1, 3, 4}},
		{dropping("n1", "a", 1).Match, []int{0, 4}},
		{dropping("n1", "a", 2).Match, []int{3}},
		{dropping("n1", "\x00\xff", 1).Match, []int{2}},
		{dropping("n2", "", 1).Match, []int{5}},
		// Without both keys, conn counts all the connections of two nodes.
		{faults.Match{Conn: 2}, []int{1}},
		{faults.Match{Opener: "n1", Conn: 3}, []int{2}},
		{faults.Match{Discriminator: a, Conn: 4}, []int{3}},
	} {
		for _, crowd := range []int{0, 20} { // many rules are indexed
			rules := []faults.Rule{{Match: test.match, Drop: true}}
			for i := range crowd {
				rules = append(rules, dropping("n3", fmt.Sprint(i), 1))
			}
			r := newRig(t, instant(3), rules...)
			r.open(calls...)
			var got []int
			for i, c := range calls {
				if len(r.talk(c, 1)) == 2 {
					got = append(got, i)
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("among %d others, %v selects %v, want %v", crowd, rules[0], got, test.want)
			}
		}
	}
}

var halfOfData = faults.Rule{Name: "half", Match: faults.Match{Type: faults.Data}, Loss: &faults.Loss{Rate: 50 * units.Percent}}

func TestDrawsDoNotDependOnARaceBetweenNodes(t *testing.T) {
	there, back := call{0, 1, 10, "sa"}, call{1, 0, 20, "sb"}
	invite, peers := call{0, 1, 30, "p......\x01xy"}, call{1, 0, 40, "p......\x01yx"}
	losses := func(begin func(*rig)) string {
		r := newRig(t, instant(2), halfOfData)
		begin(r)
		return fmt.Sprint(r.talk(there, 30), r.talk(back, 30), r.talk(peers, 30))
	}
	want := losses(func(r *rig) { r.ask(invite, wire.Invite, 1); r.open(there, back, peers) })
	for name, begin := range map[string]func(*rig){
		"the other node is first": func(r *rig) { r.open(back, peers, there); r.ask(invite, wire.Invite, 1) },
		"one has sent data":       func(r *rig) { r.open(back); r.talk(back, 1); r.open(peers, there) },
		"the server is late": func(r *rig) {
			r.refused(call{0, 1, 2, "sa"})
			r.refused(call{0, 1, 4, "sa"})
			r.open(there, back, peers)
		},
	} {
		if got := losses(begin); got != want {
			t.Errorf("%s: lost\n%s, want\n%s", name, got, want)
		}
	}
}

func TestDrawsWithoutARaceAreThoseOfVersion1(t *testing.T) {
	phases := [][]call{{{1, 0, 10, "sa"}, {1, 0, 20, "sb"}, {0, 2, 30, "sa"}, {1, 0, 40, "p......\x01yx"}}, {{0, 1, 50, "sc"}}, {{1, 0, 60, "sa"}}}
	losses := func(legacy bool) (lost [][]int) {
		rule := halfOfData
		rule.LegacyDraws = legacy
		r := newRig(t, instant(3), rule)
		for _, calls := range phases {
			r.open(calls...)
			for _, c := range calls {
				lost = append(lost, r.talk(c, 30))
			}
			r.Mark()
		}
		return lost
	}
	if got, want := losses(false), losses(true); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("lost\n%v, want\n%v", got, want)
	}
}

func TestOnlyOpenConnectionsOfAnEarlierRunTakeNumbers(t *testing.T) {
	ended, killed, first, second, fresh := call{0, 1, 10, "sa"}, call{2, 1, 20, "sa"}, call{0, 1, 30, "sa"}, call{0, 1, 40, "sa"}, call{0, 1, 50, "sa"}
	r := newRig(t, instant(3))
	r.open(ended, killed, first, second)
	r.ask(ended, wire.Reset, 1)
	r.ClosePort(2, 1)
	r.observer.Trace(trace.Full)
	r.must(r.Begin(0, 1, nil))
	r.must(r.Begin(0, 1, nil)) // a connection may be silent for a whole run
	r.open(fresh)
	for _, c := range []call{second, ended, killed, first} {
		r.talk(c, 1)
	}
	var got []int
	for _, f := range r.observer.Traced().Frames {
		if f.To == "n2" && f.Match.Type != faults.Reset {
			got = append(got, f.Flow.Conn)
		}
	}
	if want := []int{3, 2, 0, 0, 1}; !slices.Equal(got, want) {
		t.Errorf("they are numbered %v, want %v", got, want)
	}
}

// Exhaustive hunts and recordings rely on this.
func TestEachTracedFrameHasARuleThatSelectsItAlone(t *testing.T) {
	play := func(rules ...faults.Rule) *trace.Trace {
		r := newRig(t, instant(2))
		r.observer.Trace(trace.Full)
		r.must(r.Begin(0, 1, rules))
		r.refused(call{0, 1, 2, "sa"})
		r.refused(call{0, 1, 4, "sa"})
		r.ask(call{0, 1, 6, "p......\x01xy"}, wire.Invite, 1)
		calls := []call{{0, 1, 10, "sa"}, {1, 0, 20, "sa"}, {0, 1, 30, "sa"}}
		r.open(calls...)
		for _, c := range append(calls, call{0, 1, 40, "its handshake is not seen"}) {
			r.talk(c, 2)
			r.ask(c, wire.Keepalive, 1)
			r.ask(c, wire.Keepalive, 1)
		}
		return r.observer.Traced()
	}
	for i, f := range play().Frames {
		rule := f.Rule()
		rule.Corrupt = always
		if f.Match.Type == faults.ConnectRequest { // the agent must still answer it
			rule.Corrupt, rule.Duplicate = nil, &faults.Duplicate{Rate: units.Always, After: 1}
		}
		var hit []int
		for j, again := range play(rule).Frames {
			if len(again.Hits) > 0 {
				hit = append(hit, j)
			}
		}
		if !slices.Equal(hit, []int{i}) {
			t.Errorf("%v, of frame %d, selects %v", rule, i, hit)
		}
	}
}
