package top

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// allToAll is a star in which every node has sent every other 1000 bytes a second, for some seconds.
func allToAll(nodes, connections, seconds int) watch.Snapshot {
	s := watch.Snapshot{Elapsed: time.Duration(seconds) * time.Second}
	s.Name = "test"
	for i := range nodes {
		name := fmt.Sprint("n", i+1)
		s.Nodes = append(s.Nodes, watch.NodeStatus{Name: name, IP: netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 1)}), NIC: "veth"})
		s.Links = append(s.Links, watch.LinkStatus{Endpoints: [2]string{name, "s1"}})
		for to := range nodes {
			if to != i && seconds > 0 {
				s.Pairs = append(s.Pairs, trace.Pair{From: i, To: to, Frames: uint64(seconds), Bytes: uint64(1000 * seconds), Arrived: uint64(1000 * seconds)})
			}
		}
	}
	for i := range connections {
		s.Connections = append(s.Connections, trace.Connection{
			Nodes: [2]int{i % nodes, (i + 1) % nodes}, Ports: [2]uint16{1, 2}, Number: uint32(i/nodes + 1),
			Level: 2, State: trace.Connected, RoundTrip: 12 * time.Microsecond, Bytes: uint64(seconds * 2000),
		})
	}
	return s
}

// data is a frame of the first connection from n1 to n2.
func data(number int, hits ...trace.Hit) trace.Sighting {
	f := trace.Frame{
		From: "n1", To: "n2", Number: number, Size: 100, At: time.Duration(number) * time.Microsecond, Fate: trace.Delivered, Hits: hits,
		Match: faults.Match{Type: faults.Data, Conn: 1, Seq: new(faults.Seq(number)), Attempt: 1},
	}
	if len(hits) > 0 {
		f.Fate = trace.Dropped
	}
	return trace.Sighting{Frame: f}
}

// A harness drives a model as a user would. It is also the network that takes the user's rules.
type harness struct {
	testing.TB
	*model
	waiting chan edit
	rules   []faults.Status
	log     frameLog
}

func newHarness(t testing.TB, snapshots ...watch.Snapshot) *harness {
	d := &harness{TB: t, model: newModel(), waiting: make(chan edit, 1)}
	d.edits = d.waiting
	d.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	for _, s := range snapshots {
		d.Update(sample{snapshot: s})
	}
	return d
}

func (d *harness) Watch(watch.Options) (watch.Feed, error) { panic("a harness is fed by its test") }

func (d *harness) AddRule(rule faults.Rule) (string, error) {
	rule = named(rule)
	d.rules = append(d.rules, faults.Status{Name: rule.Name, Rule: rule})
	return rule.Name, rule.Validate()
}

func (d *harness) RemoveRule(name string) error {
	var kept []faults.Status
	for _, rule := range d.rules {
		if rule.Name != name {
			kept = append(kept, rule)
		}
	}
	d.rules = kept
	return nil
}

func (d *harness) feed(skipped uint64, frames ...trace.Sighting) {
	d.log.add(watch.Batch{Frames: frames, Skipped: skipped})
	d.Update(sample{snapshot: d.viewData.latest, frames: d.log})
	d.log.entries = nil
}

var keyCodes = map[string]rune{
	"up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight, "enter": tea.KeyEnter,
	"esc": tea.KeyEscape, "tab": tea.KeyTab, "space": tea.KeySpace, "pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown,
}

// keys presses each key that is named, and types each other word.
func (d *harness) keys(words string) *harness {
	for word := range strings.FieldsSeq(words) {
		if code, ok := keyCodes[word]; ok {
			d.key(tea.KeyPressMsg{Code: code, Text: map[string]string{"space": " "}[word]})
			continue
		}
		for _, r := range word {
			d.key(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
	return d
}

func (d *harness) lines() []string { return strings.Split(d.View().Content, "\n") }

func (d *harness) key(msg tea.KeyPressMsg) {
	d.lines() // a key may depend on what was last drawn
	d.Update(msg)
	select {
	case change := <-d.waiting:
		s := source{network: d, added: map[string]bool{}, latest: d.viewData.latest}
		notice := s.apply(change)
		s.latest.Rules = d.rules
		d.Update(sample{snapshot: s.latest, frames: d.log, notice: notice})
	default:
	}
}

// screen is the text on show, with each run of spaces as one.
func (d *harness) screen() string {
	var lines []string
	for _, line := range d.lines() {
		lines = append(lines, strings.Join(strings.Fields(ansi.Strip(line)), " "))
	}
	return strings.Join(lines, "\n")
}

// shows checks for each text or, if it starts with "!", for its absence.
func (d *harness) shows(texts ...string) *harness {
	d.Helper()
	for _, want := range texts {
		if text, absent := strings.CutPrefix(want, "!"); strings.Contains(d.screen(), text) == absent {
			d.Fatalf("wanted %q of\n%s", want, ansi.Strip(strings.Join(d.lines(), "\n")))
		}
	}
	return d
}
