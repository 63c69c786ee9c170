package faults

import "time"

// Status is a rule with what it has done so far.
type Status struct {
	Name string `json:"name"`
	// Matched counts the frames that the rule selected. For a crash or a pause,
	// it is at least the number of times that the rule has started.
	Matched uint64 `json:"matched"`
	// Applied counts those that it did something to. A frame that is dropped
	// counts only for the first rule that drops it.
	Applied uint64 `json:"applied"`
	State   State  `json:"state"`
	// NoConn is set if the rule names a connection that has not appeared.
	NoConn bool `json:"no_conn,omitzero"`
	// Added and Removed are set if that happened during a live run.
	Added   *Edit `json:"added,omitzero"`
	Removed *Edit `json:"removed,omitzero"`
	// When and Until are set if those triggers of the rule have fired.
	When  *Firing `json:"when,omitzero"`
	Until *Firing `json:"until,omitzero"`
	Rule  Rule    `json:"-"`
}

// An Edit is the adding or removing of a rule during a run.
type Edit struct {
	At time.Duration `json:"at_ns"`
	// ByWorkload is set if a program in a node made the edit, as it will in every run.
	ByWorkload bool `json:"by_workload"`
}

// State says whether a rule acts at present.
type State string

// The states of a rule.
const (
	Waiting State = "waiting" // for its trigger, its start, or its next period
	Active  State = "active"
	Ended   State = "ended" // its time is over, its Until has fired, its count or its nth frame is used up, or it was removed
)

// Health is what the rules do to a node's programs. Of several, the greatest holds.
type Health uint8

// The states of a node.
const (
	Running Health = iota
	Paused
	Crashed // and due to restart
	Dead    // crashed by a rule that has no end
)

// Down reports whether the node has crashed.
func (h Health) Down() bool { return h >= Crashed }
