package scenarios

import (
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/trace"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Pass Outcome = "pass"
	Fail Outcome = "fail"
	// Inconclusive meets no expectation. It is a pass in which no rule matched
	// anything, or a failure while frames were lost that no rule asked for.
	Inconclusive Outcome = "inconclusive"
)

// Backend is what ran a scenario.
type Backend string

// The backends.
const (
	Simulated Backend = "sim"
	Live      Backend = "live"
)

// Result is what came of a scenario.
type Result struct {
	Scenario string  `json:"scenario"`
	Backend  Backend `json:"backend"`
	// OK is whether every run of every case met its expectation.
	OK    bool         `json:"ok"`
	Cases []CaseResult `json:"cases"`
}

// CaseResult is one run of a case. Of repeated runs it is the first that did
// not meet the expectation, or else the first of all.
type CaseResult struct {
	Name    string        `json:"name"`
	Seed    uint64        `json:"seed"`
	Outcome Outcome       `json:"outcome"`
	Expect  string        `json:"expect"`
	OK      bool          `json:"ok"`
	Digest  string        `json:"digest,omitzero"`
	Failure *node.Failure `json:"failure,omitzero"`

	Frames  sim.Counters       `json:"frames"`
	Rules   []faults.Status    `json:"rules"`
	Elapsed time.Duration      `json:"elapsed_ns"`
	Wall    time.Duration      `json:"wall_ns"`
	Metrics map[string]float64 `json:"metrics"`

	// Trace is nil unless the Options ask for one.
	Trace *trace.Trace `json:"-"`

	Repeats *Repeats `json:"repeats,omitzero"`
	// Kept names the cluster that was left up for a debugger.
	Kept string `json:"kept,omitzero"`
}

// Repeats counts the runs of a case that was repeated.
type Repeats struct {
	Runs       int `json:"runs"`
	Failed     int `json:"failed"`
	Unexpected int `json:"unexpected"`
}

// judge makes the result of one run.
func (c Case) judge(report node.Report, frames sim.Counters, rules []faults.Status, options Options) CaseResult {
	r := CaseResult{
		Name: c.Name, Seed: c.Seed, Expect: c.Expect.String(), Failure: report.Failure,
		Frames: frames, Rules: append([]faults.Status{}, rules...), Elapsed: report.Elapsed, Metrics: report.Metrics,
	}
	if r.Metrics == nil {
		r.Metrics = map[string]float64{}
	}
	// A cluster that was already up may have rules besides the case's, which come first.
	own := rules[:min(len(c.Faults), len(rules))]
	idle := len(own) > 0 && !slices.ContainsFunc(own, func(s faults.Status) bool { return s.Matched > 0 })
	switch failure := report.Failure; {
	case failure == nil && idle, failure != nil && frames.Unplanned > 0:
		r.Outcome = Inconclusive
	case failure == nil:
		r.Outcome, r.OK = Pass, !c.Expect.Fail
	default:
		r.Outcome, r.OK = Fail, c.Expect.matches(failure)
	}
	if options.Replay && c.Found != nil {
		r.Expect, r.OK = string(c.Found.Kind), r.Outcome == Fail && c.Found.Matches(r.Failure)
	}
	return r
}

func (e Expect) matches(failure *node.Failure) bool {
	return e.Fail && (e.Kind == "" || e.Kind == failure.Kind) && (e.Node == "" || e.Node == failure.Node) &&
		(e.Output == nil || e.Output.MatchString(failure.Detail) || failure.Output != "" && e.Output.MatchString(failure.Output))
}
