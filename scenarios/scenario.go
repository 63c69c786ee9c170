// Package scenarios reads, writes and runs scenario files, whose format
// docs/scenarios.md lays out. A scenario is a cluster, the faults of its network,
// a workload and the outcome to expect, in one or more cases.
package scenarios

import (
	"regexp"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/topology"
)

// A Scenario is a file with its cases resolved.
type Scenario struct {
	// Name is the file's base name without its extension, unless Named.
	Name string
	// Named is whether the file itself gives the name.
	Named bool
	// Description may hold any character, so make it printable before showing it.
	Description string
	// Cases has one named "default" if the file lists none.
	Cases []Case
}

// A Case is all that one run needs, with the defaults filled in. Cases may
// share what their rules and links point to.
type Case struct {
	Name        string
	Description string
	Seed        uint64
	Topology    topology.Config
	// Faults all have names, and no two the same.
	Faults []faults.Rule
	// CommandFaults are those that the workload added itself in a recorded run. A run leaves them to it.
	CommandFaults []faults.Rule
	Workload      workloads.Config
	// Folder is that of the case's file, if it has commands. Empty is the working directory.
	Folder  string
	Timeout time.Duration
	Expect  Expect
	// Hunt is nil if the case has no such key.
	Hunt *Hunt
	// Found is the failure that the case was recorded with, or nil.
	Found *Found
}

// Expect is the outcome that a case should have. The zero value is a pass.
type Expect struct {
	Fail bool `json:"-"`
	// Kind, Node, Status and Output, where they are set, say which failure.
	Kind   node.Kind `json:"kind,omitzero" help:"the kind of failure"`
	Node   string    `json:"node,omitzero" help:"the node that fails"`
	Status int       `json:"status,omitzero" file:"nonzero" help:"the command's exit status, or 128 plus its signal"`
	// Output is matched against the failure's detail, and its command's output.
	Output *regexp.Regexp `json:"output,omitzero" help:"a regular expression, looked for in the failure's detail and output"`
}

// String returns "pass", "fail" or the kind of failure.
func (e Expect) String() string {
	switch {
	case !e.Fail:
		return "pass"
	case e.Kind == "":
		return "fail"
	}
	return string(e.Kind)
}

// MaxSeed is the largest seed, and the largest number that every JSON reader
// keeps exactly.
const MaxSeed = 1<<53 - 1
