package top

import (
	"regexp"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/check/property"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// hostile has an escape, a new line, a change of direction, a byte that is not UTF-8 and wide characters.
const hostile = "a\x1b]0;owned\a\x1b[2J\n\u202e\xff世界"

// hostileHarness watches a run in which every text that a user can write is hostile.
func hostileHarness(t testing.TB, nodes int) *harness {
	d := newHarness(t)
	s := &scenarios.Scenario{Name: hostile, Description: hostile, Cases: []scenarios.Case{{Name: hostile, Description: hostile}, {Name: "second"}}}
	d.run = newRunView(&d.theme, s, scenarios.Options{})
	d.run.logs.write("n1", 0, hostile)
	d.Update(runStarted{edits: d.waiting})
	d.rules = []faults.Status{{Name: hostile, Applied: 7, Rule: faults.Rule{Name: hostile, From: []string{"n1"}, Drop: true}}}
	for seconds := range 2 {
		snapshot := allToAll(nodes, 2*nodes, seconds)
		snapshot.Rules, snapshot.Connections[0].Discriminator = d.rules, hostile
		d.Update(sample{snapshot: snapshot})
	}
	d.feed(5, data(1), data(2, trace.Hit{Rule: hostile, Action: trace.Drop}))
	d.feed(0, data(8))
	return d
}

var style = regexp.MustCompile("\x1b\\[[0-9;]*m")

// fits checks that the screen is filled exactly, with text and styles alone.
func (d *harness) fits(fail func(string, ...any), a area) {
	d.Update(tea.WindowSizeMsg{Width: a.width, Height: a.height})
	if a == (area{}) && d.View().Content == "" {
		return
	}
	lines := d.lines()
	if len(lines) != a.height {
		fail("%d lines on %v:\n%s", len(lines), a, d.screen())
	}
	for _, line := range lines {
		plain := style.ReplaceAllString(line, "")
		if ansi.StringWidth(line) != a.width || text.Printable(plain) != plain {
			fail("on %v, a line is %d wide: %q", a, ansi.StringWidth(line), line)
		}
		// A line that was too long, and was cut to fit, would have lost its border.
		if strings.HasPrefix(plain, "│") && !strings.ContainsAny(string(last([]rune(plain), 1)), "│╮╯") {
			fail("on %v, a line has no border: %q", a, plain)
		}
	}
}

func TestEveryViewFitsAndKeepsTextText(t *testing.T) {
	sizes := []area{{0, 0}, {1, 1}, {39, 24}, {80, 3}, minScreen, {80, 24}, {wide, 12}, {200, 50}}
	for _, nodes := range []int{1, 2, 250} {
		d := hostileHarness(t, nodes)
		for _, keys := range []string{"1", "right", "2", "enter", "3", "c", "4", "up up", "enter", "c", "5", "a", "esc /", "z", "esc 6", "?"} {
			d.keys(keys)
			for _, size := range sizes {
				d.fits(t.Fatalf, size)
			}
		}
		d.Update(runJudged{scenarios.CaseResult{Outcome: scenarios.Fail, Failure: &node.Failure{Detail: hostile}}, make(chan struct{})})
		d.keys("6").fits(t.Fatalf, area{200, 50})
		d.shows(`a\x1b]0;owned\a\x1b[2J\n\u202e\xff世界`)
	}
}

func TestAnyKeysOnAnyScreen(t *testing.T) {
	keys := strings.Fields("1 2 3 4 5 6 tab up down left right pgup pgdown g G enter esc c f s t / ? l d p x X a n space . + -")
	property.Check(t, func(r *rapid.T) {
		d := newHarness(t) // with no network yet
		if nodes := rapid.IntRange(0, 40).Draw(r, "nodes"); nodes > 0 {
			d = hostileHarness(t, nodes)
		}
		for range 8 {
			d.keys(rapid.SampledFrom(keys).Draw(r, "key"))
			d.fits(r.Fatalf, area{rapid.IntRange(30, 160).Draw(r, "width"), rapid.IntRange(10, 30).Draw(r, "height")})
		}
	})
}

// BenchmarkSample is the work of one sample and one redraw, at 250 nodes that all talk and 4096 connections.
func BenchmarkSample(b *testing.B) {
	for _, tab := range []string{"1", "2", "3", "4"} {
		b.Run("view="+tab, func(b *testing.B) {
			snapshot := allToAll(250, 4096, 1)
			d := newHarness(b, snapshot).keys(tab)
			d.Update(tea.WindowSizeMsg{Width: 200, Height: 50})
			frames := make([]trace.Sighting, screenFeed.Most/4)
			for i := range frames {
				frames[i] = data(i)
			}
			for b.Loop() {
				snapshot.Elapsed += time.Second
				d.log.add(watch.Batch{Frames: frames, Skipped: 1000})
				d.Update(sample{snapshot: snapshot, frames: d.log})
				d.log.entries = nil
				d.View()
			}
		})
	}
}
