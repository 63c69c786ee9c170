package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
)

const longestDetail = 200 // characters

// recording returns a case that repeats a traced run of c without chance: each
// drop, overflow, copy, corruption and reordering is a rule of its own. If the
// run was simulated, the recording has the same digest.
func (c Case) recording(ctx context.Context, run CaseResult, options Options) (Case, error) {
	if run.Trace.Overrun {
		return Case{}, fmt.Errorf("the run had more than %d faults, which is too many to record\n  hint: make the workload shorter", trace.MaxFaults)
	}
	recordings := c.Recordings(run)
	if options.Live {
		return recordings[0], nil
	}
	options.Trace, options.Log, options.Watchers, options.Judged = trace.Off, nil, nil, nil
	for _, recording := range recordings {
		// A run that is stuck has no digest, and no other run lacks one.
		if again, err := recording.Run(ctx, options); err != nil || again.Digest == run.Digest {
			return recording, err
		}
	}
	return Case{}, ErrNondeterministic
}

// ErrNondeterministic says that two simulations of one case went differently.
var ErrNondeterministic = errors.New("the same seed gave two different runs\n" +
	"  hint: the program depends on something outside the simulator, such as map order, the real clock, a goroutine or a global variable")

// Recordings returns the ways to repeat a traced run of c, the plainest first.
// That one has no queue limits or receive rings, but a rule cannot always lose
// a frame just where a queue did. The second keeps the queues. The last is c
// itself, which needs its seed. Of a run with too many faults, the first two have
// only the earliest.
func (c Case) Recordings(run CaseResult) []Case {
	if run.Failure == nil {
		c.Found = nil
	} else {
		c.Found = c.FoundAs(run.Failure)
	}
	c.Seed, c.Expect = run.Seed, Expect{}
	placed, queued := c.WithoutFaults(), c
	placed.Faults = recordedRules(c.Faults, run.Trace.Faults)
	queued.Faults = recordedRules(c.Faults, slices.DeleteFunc(slices.Clone(run.Trace.Faults), func(f trace.Fault) bool { return f.Overflow }))
	return []Case{placed, queued, c}
}

// FoundAs describes a failure of c, with the output pattern that c knows it by, if any.
func (c Case) FoundAs(failure *node.Failure) *Found {
	detail, _, _ := strings.Cut(failure.Detail, "\n")
	found := &Found{Kind: failure.Kind, Node: failure.Node, Command: failure.Command, Detail: text.Shorten(detail, longestDetail)}
	if c.Found != nil && c.Found.Matches(failure) {
		found.Output = c.Found.Output
	} else if c.Expect.matches(failure) {
		found.Output = c.Expect.Output
	}
	return found
}

// recordedRules returns what is kept of the rules, and then the placed ones,
// each named after the rule that it came from.
func recordedRules(rules []faults.Rule, placed []trace.Fault) []faults.Rule {
	recorded, taken, counts := []faults.Rule{}, map[string]bool{}, map[string]int{}
	for _, rule := range rules {
		if kept, acts := rule.Recorded(); acts {
			recorded, taken[kept.Name] = append(recorded, kept), true
		}
	}
	for _, fault := range placed {
		counts[fault.Rule.Name]++
	}
	numbers := map[string]int{}
	for _, fault := range placed {
		rule, origin := fault.Rule, fault.Rule.Name
		for clash := counts[origin] > 1 || taken[origin]; clash; clash = taken[rule.Name] {
			numbers[origin]++
			rule.Name = fmt.Sprintf("%.90s-%d", origin, numbers[origin])
		}
		recorded, taken[rule.Name] = append(recorded, rule), true
	}
	return recorded
}

// WithoutFaults returns c with no rule, queue limit or receive ring.
func (c Case) WithoutFaults() Case {
	t := &c.Topology
	c.Faults, t.Link.Limit, t.RxRing = nil, 0, topology.RxRing{}
	t.Links, t.Nodes = slices.Clone(t.Links), slices.Clone(t.Nodes)
	for i := range t.Links {
		t.Links[i].Limit = 0
	}
	for i := range t.Nodes {
		t.Nodes[i].RxRing = topology.RxRing{}
	}
	return c
}
