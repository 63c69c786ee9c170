package watch

import "github.com/vianet/vianet/faults"

// A Halt is what crash and pause rules have done to a node.
type Halt struct {
	Health faults.Health
	// Rule names the rule that halts the node, if Health is not Running.
	Rule string
	// Crashes counts the node's crashes since the cluster started. CrashedBy names the rule behind the latest.
	Crashes   int
	CrashedBy string
	// Error is the last failure to crash, pause or resume the node.
	Error string
}

// Halts holds the Halt of each node, by name. A node that is missing has the zero Halt.
type Halts map[string]Halt
