package scenarios

import (
	"fmt"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
)

// The exit statuses with which a shell says that it could not run a command.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
)

const huntAgain = "\nhint: the program no longer sends what it did when this was recorded; 'vianet hunt' looks for the failure again"

// judge makes the result of one run.
func (c Case) judge(report node.Report, frames sim.Counters, rules []faults.Status, options Options) CaseResult {
	r := CaseResult{
		Name: c.Name, Seed: c.Seed, Expect: c.Expect.String(), Failure: report.Failure, Unfinished: report.Unfinished,
		Frames: frames, Rules: append([]faults.Status{}, rules...), Elapsed: report.Elapsed, Metrics: report.Metrics,
		Timeline: report.Timeline, Files: report.Files,
	}
	if r.Metrics == nil {
		r.Metrics = map[string]float64{}
	}
	for _, rule := range rules {
		if rule.State == faults.Active && rule.Rule.CutsOff() {
			r.InForce = append(r.InForce, rule.Name)
		}
	}
	expect, met := c.Expect, r.Failure != nil && c.Expect.matches(r.Failure)
	if options.Replay && c.Found != nil {
		expect, met = c.Found.expect(), c.Found.Matches(r.Failure)
		r.Expect = expect.String()
	}
	switch {
	case report.Incomplete != "":
		r.Why, r.Failure = report.Incomplete, nil
	case r.Failure == nil:
		r.Why = c.untested(r)
	case frames.Unplanned > 0:
		r.Why = "it failed while this machine was losing frames by itself"
	case !met: // it is a failure whatever caused it
	case expect.Status == 0 && (r.Failure.Status == statusNotFound || r.Failure.Status == statusNotExecutable):
		r.Why = fmt.Sprintf("exit status %d is how a shell says that it could not run a command\nhint: if that is the failure to expect, write expect: {status: %[1]d}", r.Failure.Status)
	case r.Failure.Kind == node.Stuck: // such a run has no counters
	case frames.Overflowed+frames.Oversized == 0:
		r.Why = c.noFaultFired(r)
	}
	switch {
	case r.Why != "":
		r.Outcome = Inconclusive
	case r.Failure == nil:
		r.Outcome, r.OK = Pass, !expect.Fail
	default:
		r.Outcome, r.OK = Fail, met
	}
	return r
}

// untested returns why a passing run did not exercise the faults of the case, or "" if it did.
func (c Case) untested(r CaseResult) string {
	if why := c.noFaultFired(r); why != "" || c.Found == nil {
		return why
	}
	for _, rule := range c.ownRules(r) {
		if rule.NoConn {
			return fmt.Sprintf("rule %s names a connection that never appeared", text.Quote(rule.Name)) + huntAgain
		}
	}
	return ""
}

// noFaultFired returns how the run lacked the faults that the case describes, or nothing if it had them.
func (c Case) noFaultFired(r CaseResult) string {
	own := c.ownRules(r)
	matched := func(s faults.Status) bool { return s.Matched > 0 }
	if c.Found != nil {
		// Shaping matches every frame, and would hide that the faults behind the failure are gone.
		placed := func(s faults.Status) bool { return s.Rule.Placed() }
		disruptive := func(s faults.Status) bool { return !s.Rule.OnlyShapes() }
		for _, kind := range []func(faults.Status) bool{placed, disruptive} {
			fired := func(s faults.Status) bool { return kind(s) && matched(s) }
			if slices.ContainsFunc(own, kind) && !slices.ContainsFunc(own, fired) {
				return "none of the recorded faults fired" + huntAgain
			} else if slices.ContainsFunc(own, kind) {
				break
			}
		}
	}
	// A rule that was added during the run counts only if the case describes it.
	described := func(s faults.Status) bool { return matched(s) && (s.Added == nil || len(c.CommandFaults) > 0) }
	if len(c.Faults) > 0 && !slices.ContainsFunc(own, described) {
		return NoRuleMatched
	}
	if len(c.CommandFaults) > 0 && !slices.ContainsFunc(own, func(s faults.Status) bool { return s.Added != nil }) {
		return "the workload added none of the rules under command_faults" + huntAgain
	}
	return ""
}

// ownRules leaves out the rules that a cluster had before the run.
func (c Case) ownRules(r CaseResult) []faults.Status {
	if len(r.Rules) == 0 {
		return nil
	}
	names := make(map[string]bool, len(c.Faults))
	for _, rule := range c.Faults {
		names[rule.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(r.Rules), func(s faults.Status) bool { return !names[s.Name] && s.Added == nil })
}

func (e Expect) matches(failure *node.Failure) bool {
	return e.Fail && (e.Kind == "" || e.Kind == failure.Kind) && (e.Node == "" || e.Node == failure.Node) &&
		(e.Status == 0 || e.Status == failure.Status) &&
		(e.Output == nil || e.Output.MatchString(failure.Detail) || failure.Output != "" && e.Output.MatchString(failure.Output))
}
