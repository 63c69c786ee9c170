package top

import (
	"slices"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/trace"
)

func busy(t *testing.T, nodes int) *harness {
	return newHarness(t, allToAll(nodes, nodes, 10), allToAll(nodes, nodes, 11))
}

func TestRatesCountFromTheFirstSample(t *testing.T) {
	d := busy(t, 3).shows("6.00 kB/s 6 frames/s", "▸n1 2.00 kB/s ▇ 2.00 kB/s")
	// A new run sets the clock and the counters back.
	restarted := allToAll(3, 3, 5)
	restarted.Elapsed = time.Second
	d.Update(sample{snapshot: restarted})
	if got := d.viewData.rates(2, &d.viewData.bytes); !slices.Equal(got, []float64{6000, 30000}) {
		t.Errorf("rates %v", got)
	}
	// So does one that shows only in a clock that has run too little.
	restarted.Elapsed = 2 * time.Second
	d.Update(sample{snapshot: restarted, atLeast: 3 * time.Second})
	if got := d.viewData.over(&d.viewData.bytes, 1); got != 15000 {
		t.Errorf("rate %v", got)
	}
}

func TestANodeReceivesOnlyWhatArrives(t *testing.T) {
	s := allToAll(2, 0, 1)
	s.Pairs[0].Arrived = 250
	newHarness(t, allToAll(2, 0, 0), s).shows("n2 1.00 kB/s ▇ 250 B/s")
}

func TestLossByCause(t *testing.T) {
	s := allToAll(2, 0, 1)
	s.Frames.Sent, s.Frames.Dropped, s.Frames.Overflowed, s.Frames.Unplanned, s.Frames.Unroutable, s.Frames.Oversized = 1000, 11, 12, 13, 14, 15
	newHarness(t, s).shows("6.50%", "by a rule 11", "overflow 12", "unplanned 13", "no route 14", "over MTU 15")
}

func TestAdviceShowsOnlyWhileIdle(t *testing.T) {
	d := newHarness(t, allToAll(2, 0, 0))
	d.viewData.trafficCommands = []string{"vianet ping"}
	d.shows("No traffic", "vianet ping")
	d.Update(sample{snapshot: allToAll(2, 0, 1)})
	d.shows("!No traffic")
}

func TestKeysMakeRules(t *testing.T) {
	for keys, want := range map[string][]string{
		"l":                          {"from: n1, loss: 5%"},
		"down ll d":                  {"from: n2, loss: 20%", "from: n2, delay: 1ms"},
		"lllll":                      {"from: n1, loss: 100%"},
		"p":                          {"partition: [[n1], [n2, n3]]"},
		"pp":                         nil,
		"l d p down l up x":          {"from: n2, loss: 5%"},
		"a drop: space true enter x": nil,
		"l down l X":                 nil,
		"l down l 5 down x":          {"from: n1, loss: 5%"},
		"right down dd p":            {"link: [n2, s1], delay: 10ms", "down: [n2, s1]"},
		"down down down l":           {"link: [n1, s1], loss: 5%"},
		"/n3 enter l":                {"from: n3, loss: 5%"},
		"2 l p":                      {"from: n1, to: n2, loss: 5%", "partition: [[n1], [n2]]"},
		"3 down l p":                 {"between: [n2, n3], match: {conn: 1}, loss: 5%", "partition: [[n2], [n3]]"},
		"5 l p":                      {"loss: 5%"},
		"a corrupt: space 1% enter":  {"from: n1, corrupt: 1%"},
	} {
		var got []string
		for _, rule := range busy(t, 3).keys(keys).rules {
			got = append(got, ruleText(rule.Rule))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q made %q, want %q", keys, got, want)
		}
	}
}

func TestRefusedChangesSayWhy(t *testing.T) {
	d := busy(t, 2)
	d.keys("x").shows("no rule here to remove")
	d.keys("a los: space 1% enter").shows(`los: unknown key; did you mean "loss"?`, "rule: from: n1, los: 1%")
	d.Update(gone{})
	d.keys("esc l").shows("The cluster has gone", "the rules cannot change")
}

func TestSelectionStaysOnItsRowWhenTheOrderChanges(t *testing.T) {
	d := busy(t, 3).keys("ss down").shows("by loss", "▸n2")
	s := allToAll(3, 3, 12)
	s.Nodes[2].Frames.Dropped = 9
	d.Update(sample{snapshot: s})
	if d.shows("▸n2"); d.views[0].(*overview).nodeTable.rows[0].Name != "n3" {
		t.Error("the node with most loss is not first")
	}
}

func TestMapOfManyNodesZoomsToOnePair(t *testing.T) {
	s := allToAll(250, 0, 2)
	s.Pairs[slices.IndexFunc(s.Pairs, func(p trace.Pair) bool { return p.From == 16 && p.To == 33 })].Lost = 3
	d := newHarness(t, allToAll(250, 0, 1), s).keys("2").shows("16 nodes each", "n1…n16 → n1…n16 240 kB/s", "█×█")
	d.keys("down right right").shows("n17…n32 → n33…n48 256 kB/s 3 lost/s")
	d.keys("enter right").shows("n17 → n34 1.00 kB/s 3 lost/s", "!nodes each")
	d.keys("t").shows("n17 → n34 2.00 kB 3 lost")
	d.keys("esc").shows("n17…n32 → n33…n48")
}

func TestConnections(t *testing.T) {
	busy(t, 250).keys("3").shows("250 open", "▸n1:1 n2:2 delivery connected 12.0µs 2.00 kB/s").
		keys("/n25 enter").shows("n24:1 n25:2", "n25:1 n26:2", "!n250")
}

func TestFramesFollowHoldAndFilter(t *testing.T) {
	d := busy(t, 2).keys("4")
	d.feed(40, data(1), data(2, trace.Hit{Rule: "lossy", Action: trace.Drop}))
	d.feed(0, data(43))
	d.shows("following", "dropped by lossy", "⋯ 40 frames skipped", "▸ 43.000µs")
	d.keys("up").shows("▸ 2.000µs")
	d.feed(0, data(44))
	d.shows("held, 1 newer", "!44.000µs").keys("f").shows("▸ 44.000µs")
	d.keys("/lossy enter").shows("▸ 2.000µs", "!43.000µs").keys("esc /!lost enter").shows("43.000µs", "!2.000µs")
	for i := range 3 {
		d.feed(0, slices.Repeat([]trace.Sighting{data(i)}, keptFrames/2)...)
	}
	if n := len(d.viewData.log.entries); n != keptFrames {
		t.Errorf("%d frames are kept", n)
	}
}

func TestLadderMarksOnlyFramesThatAreMissing(t *testing.T) {
	d := busy(t, 2)
	other := data(4)
	other.Match.Conn = 2
	d.feed(0, data(1), data(3), data(2, trace.Hit{Rule: "lossy", Action: trace.Drop}), other, data(9))
	for _, keys := range []string{"3 c", "4 c"} {
		d.keys(keys).shows("Ladder of n1 and n2, connection 1", "─✕ │ dropped by lossy", "5 frames not seen", "!1 frame not seen", "!data 4")
	}
}

func TestALossIsNamedBeforeADelay(t *testing.T) {
	d := busy(t, 2)
	d.feed(0, data(1, trace.Hit{Rule: "slow", Action: trace.Delay}, trace.Hit{Rule: "cut", Action: trace.Drop}))
	d.keys("4").shows("dropped by cut, delayed by slow")
}

func TestAFrameForNoNodeSaysWhyItWasLost(t *testing.T) {
	d := busy(t, 2)
	d.feed(0, trace.Sighting{Frame: trace.Frame{From: "n1", Fate: trace.Unroutable}})
	d.keys("4").shows("n1 → *", "no route").keys("c").shows("Ladder of * and n1")
}

func TestFramesForNoNodeAreInTheRatesAndOnTheMap(t *testing.T) {
	s := allToAll(2, 0, 1)
	s.Frames.Sent, s.Frames.Unroutable, s.Pairs = 5, 5, []trace.Pair{{Frames: 5, Bytes: 500, Lost: 5}}
	d := newHarness(t, allToAll(2, 0, 0), s).shows("500 B/s 5 frames/s", "▸n1 500 B/s")
	d.keys("2 left").shows("n1 → * 500 B/s 5 lost/s")
}

func TestFilterKeepsNumbersWhole(t *testing.T) {
	for typed, want := range map[string]bool{"n1": false, "n10": true, "N10 dat": true, "7": false, "17 !ack": true, "!data": false, "!": true} {
		if parseFilter(typed).passes("n10>n2 data 17") != want {
			t.Errorf("%q should give %v", typed, want)
		}
	}
}

func TestSelectedRowKeepsItsColoursOnOneBackground(t *testing.T) {
	const width = 12
	line := darkTheme.highlight(darkTheme.bad.Render("世界")+" b", width)
	canvas := lipgloss.NewCanvas(width, 1).Compose(lipgloss.NewLayer(line))
	for x := range width {
		if cell := canvas.CellAt(x, 0); cell.Width > 0 && (cell.Style.Bg != darkTheme.selection || (cell.Style.Fg != nil) != (x < 4)) {
			t.Errorf("cell %d of %q is %+v", x, line, cell)
		}
	}
}

func TestHelpScrollsToItsEnd(t *testing.T) {
	d := busy(t, 2)
	d.Update(tea.WindowSizeMsg{Width: 60, Height: 16})
	d.keys("?").shows("Moving", "more ─╯", "!skips some").keys("down").shows("!Moving")
	d.keys("G").shows("skips some", "!more ─╯").keys("g").shows("Moving")
}
