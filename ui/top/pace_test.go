package top

import (
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/scenarios"
)

// orders is a pacer that notes what it is told.
type orders []string

func (o *orders) SetPace(perSecond time.Duration) { *o = append(*o, perSecond.String()) }
func (o *orders) Step()                           { *o = append(*o, "step") }

func (o *orders) were(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(*o, " "); got != want {
		t.Fatalf("the pacer was told %q, want %q", got, want)
	}
	*o = nil
}

func TestPaceRisesUntilChosenAndSkipsSilence(t *testing.T) {
	var p pace
	var told orders
	p.start(&told, false)
	for ended := range uint64(2 * samplesToRise) {
		p.observe(ended + 1)
	}
	told.were(t, "10µs 20µs 50µs")
	p.press("-")
	for range 5 * samplesToRise {
		p.observe(p.ended)
	}
	told.were(t, "20µs step")
	p.observe(p.ended + 1)
	told.were(t, "20µs")

	p.press(".")
	p.press(".")
	for range 5 * samplesToRise {
		p.observe(p.ended)
	}
	told.were(t, "0s step step")
	p.press("n")
	p.start(&told, false)
	told.were(t, "-1ns 20µs")
}

func TestPaceLeftAloneEndsFlatOut(t *testing.T) {
	var p pace
	p.start(&orders{}, false)
	for ended := range uint64(30 * samplesToRise) {
		p.observe(ended)
	}
	if p.speed() != flatOut {
		t.Errorf("the pace is %v", &p)
	}
}

func TestAVerdictStaysWhilePaused(t *testing.T) {
	d, release := hostileHarness(t, 2), make(chan struct{})
	d.keys("space").Update(runJudged{scenarios.CaseResult{Outcome: scenarios.Pass, OK: true}, release})
	d.Update(verdictShown{release})
	d.shows(": passes", "n goes on")
	select {
	case <-release:
		t.Fatal("the next case started during a pause")
	default:
	}
	d.keys("space")
	<-release
	d.Update(runStarted{})
	d.shows("second", "!passes")
}
