package fabric

import (
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/units"
)

func TestReorderFollowsThePaceAndCountsOnlyOvertakenFrames(t *testing.T) {
	half := new(50 * units.Percent)
	for name, test := range map[string]struct {
		rule        faults.Rule
		apart       sched.Time
		least, most uint64 // of 200 frames
	}{
		"fast":             {faults.Rule{Reorder: half}, 10 * us, 80, 120},
		"slow":             {faults.Rule{Reorder: half}, 10 * ms, 70, 120},
		"beyond the bound": {faults.Rule{Reorder: half}, 300 * ms, 0, 0},
		"a longer wait":    {faults.Rule{Reorder: half, Within: 3 * time.Second}, 300 * ms, 80, 120},
		"a shorter wait":   {faults.Rule{Reorder: half, Within: time.Millisecond}, 10 * ms, 0, 0},
		"all held alike":   {faults.Rule{Hold: time.Second}, 10 * ms, 0, 0},
		"some held":        {faults.Rule{Match: faults.Match{Every: 4}, Hold: 15 * time.Millisecond}, 10 * ms, 49, 49},
	} {
		r := newRig(t, instant(2), test.rule)
		for i := range 200 {
			r.data(sched.Time(i)*test.apart, 0, 1, i)
		}
		r.drain()
		if left := len(r.waits.overtakings); left > 0 {
			t.Errorf("%s: %d directions are still followed", name, left)
		}
		overtaken, latest := uint64(0), wire.Seq(0)
		for _, d := range r.log {
			if latest = max(latest, d.frame.Seq()); d.frame.Seq() < latest {
				overtaken++
			}
			if waited := d.at - sched.Time(d.frame.Seq())*test.apart; test.rule.Within+test.rule.Hold == 0 && waited > 250*ms {
				t.Errorf("%s: frame %d waited %d ns", name, d.frame.Seq(), waited)
			}
		}
		if counted := r.Counters().Reordered; counted != overtaken || overtaken < test.least || overtaken > test.most {
			t.Errorf("%s: %d were overtaken and %d counted, want %d to %d", name, overtaken, counted, test.least, test.most)
		}
	}
}

func TestReorderDoesNotTakeItsOwnWaitsForThePace(t *testing.T) {
	const frames = 300
	for _, nodes := range []int{2, 3} {
		for _, chance := range []units.Chance{30 * units.Percent, units.Always} {
			r := newRig(t, star(nodes, gigabit), faults.Rule{Reorder: &chance})
			for i := range frames { // a token goes round
				r.data(r.now, i%nodes, (i+1)%nodes, i)
				r.drain()
			}
			if limit := sched.Time(r.Rules(r.now)[0].Applied)*ms + frames*30*us; r.now > limit {
				t.Errorf("%d nodes at %v took %d ns, want at most %d", nodes, chance, r.now, limit)
			}
		}
	}
}
