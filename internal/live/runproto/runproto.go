// Package runproto is the protocol between a live run and the Go program on each node:
// JSON values on a pair of pipes, outside the faulted network.
package runproto

import "github.com/vianet/vianet/arch"

// EnvProgram names the registered program that a process is to run.
const EnvProgram = "VIANET_PROGRAM"

// The descriptors of the pipes in a node's process.
const (
	FromRun = 3
	ToRun   = 4
)

// Start is the first thing that a node reads. It answers by arriving at a
// barrier, and each barrier is answered with what the nodes shared, a [][]byte.
type Start struct {
	Args        []byte
	Nodes       []string
	Archs       []arch.Arch
	Seed        uint64
	Incarnation uint64
	Restarts    int
	Stored      []byte
}

// Kind says what a Message is about.
type Kind uint8

// The kinds of Message, with the fields that they use.
const (
	Arrive   Kind = iota // at a barrier, sharing Data
	Log                  // Text
	Metric               // Name and Value
	Fail                 // with the kind Name and the detail Text
	Finished             // the program has returned
	Store                // Data, for the node's next start
)

// A Message is what a node sends to the run.
type Message struct {
	Kind  Kind
	Data  []byte  `json:",omitempty"`
	Name  string  `json:",omitempty"`
	Text  string  `json:",omitempty"`
	Value float64 `json:",omitempty"`
}
