package workloads_test

import (
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/scenarios"
)

// stall stops every node at once while the clock goes on, as when the whole machine
// stalls. The first node wakes a little before the others can answer it.
func stall(nodes []string, at time.Duration) []faults.Rule {
	const length = 5 * time.Second
	rules := []faults.Rule{{Name: "stall", Pause: nodes[:1], At: at, For: length}}
	if len(nodes) > 1 {
		rules = append(rules, faults.Rule{Name: "longer-stall", Pause: nodes[1:], At: at, For: length + 200*time.Microsecond})
	}
	return rules
}

func TestAStallFailsNoCaseThatShouldPass(t *testing.T) {
	for _, name := range scenarios.Gallery() {
		for _, c := range must.Get(scenarios.Load(name, scenarios.Overrides{})).Cases {
			if c.Expect.Fail {
				continue
			}
			t.Run(name+"/"+c.Name, func(t *testing.T) {
				t.Parallel()
				var nodes []string
				for _, n := range c.Topology.Nodes {
					nodes = append(nodes, n.Name)
				}
				took := must.Get(c.Run(t.Context(), scenarios.Options{})).Elapsed
				for _, at := range []time.Duration{time.Nanosecond, took / 2} {
					stalled := c
					stalled.Faults = append(stall(nodes, at), c.Faults...)
					if failure := must.Get(stalled.Run(t.Context(), scenarios.Options{})).Failure; failure != nil {
						t.Errorf("after a stall at %v: %v", at, failure)
					}
				}
			})
		}
	}
}
