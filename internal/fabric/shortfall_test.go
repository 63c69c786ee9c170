package fabric

import (
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/units"
)

func TestShortfallIsTheIdleTimeOfTheSlowestRate(t *testing.T) {
	for name, test := range map[string]struct {
		rate         units.Rate // of a rule, behind a faster link
		waited, want time.Duration
	}{
		"the driver is too slow": {units.Mbit * 5 / 4, 10 * time.Millisecond, 499 * 200 * time.Microsecond},
		"the sender is too slow": {units.Mbit * 5 / 4, 0, 0},
		"the rate is the limit":  {units.Mbit / 2, 10 * time.Millisecond, 0},
		"it is within 5%":        {units.Mbit * 102 / 100, 10 * time.Millisecond, 0},
	} {
		r := newRig(t, star(3, gigabit), faults.Rule{Rate: test.rate})
		for i := range 500 { // 1mbit from each of two nodes, whose idle times overlap
			for from := range 2 {
				r.NoteWait(test.waited)
				r.data(sched.Time(i)*ms, from, 2, i)
			}
		}
		r.drain()
		if rate, idle := r.Shortfall(); idle.Round(time.Millisecond) != test.want.Round(time.Millisecond) || idle > 0 && rate != test.rate {
			t.Errorf("%s: %v was idle for %v, want %v", name, rate, idle, test.want)
		}
		r.must(r.Begin(r.now, 1, nil))
		if _, idle := r.Shortfall(); idle != 0 {
			t.Errorf("%s: a new run starts with %v", name, idle)
		}
	}
}
