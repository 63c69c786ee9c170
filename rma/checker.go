package rma

import (
	"fmt"
	"slices"
	"sync"

	"github.com/vianet/vianet/node"
)

// A Misuse is a use of a window that goes wrong under the Separate model, and
// unnoticed under the Unified one.
type Misuse uint8

const (
	// LoadWithoutIn is a Load of what was put or accumulated since the last In.
	LoadWithoutIn Misuse = iota + 1
	// GetWithoutOut is a Get of, or an Accumulate on, what was stored since the last Out.
	GetWithoutOut
	// PutErasedByOut is an Out over what was put or accumulated since the last In.
	PutErasedByOut
	// StoreErasedByIn is its mirror image: an In over what was stored since the last Out.
	StoreErasedByIn
)

var misuses = [...]struct{ name, advice string }{
	LoadWithoutIn:   {"load without In", "call In after the fence or lock, and before Load"},
	GetWithoutOut:   {"get without Out", "the owner must call Out after Store, and before the fence or unlock"},
	PutErasedByOut:  {"put erased by Out", "call In first, or Out only on what was stored"},
	StoreErasedByIn: {"store erased by In", "call Out first, or In only on what was put"},
}

func (m Misuse) String() string {
	if m < LoadWithoutIn || m > StoreErasedByIn {
		return fmt.Sprintf("misuse %d", uint8(m))
	}
	return misuses[m].name
}

// A MisuseError is the checker's refusal of a call, which has had no effect.
// Returned from a program, it is a failure of the kind misuse.
type MisuseError struct {
	Misuse Misuse
	// Rank owns the part of the window, and Offset is the first byte at fault.
	Rank, Offset int
}

func (e *MisuseError) Error() string {
	return fmt.Sprintf("rma: %s, at byte %d of rank %d; %s", e.Misuse, e.Offset, e.Rank, misuses[e.Misuse].advice)
}

func (e *MisuseError) Unwrap() error { return node.Failf(node.Misuse, "%s", e.Error()) }

// side says which copy of a byte has a write that the other lacks.
type side uint8

const (
	neither side = iota
	private
	public
)

type use uint8

const (
	load use = iota
	store
	in
	out
	get
	put
	accumulate
)

// effects has, for each use, the state of a byte in which the use is a misuse, and the state that it leaves
// behind.
var effects = [...]struct {
	wrong  side
	misuse Misuse
	writes bool
	leaves side
}{
	load:       {wrong: public, misuse: LoadWithoutIn},
	store:      {writes: true, leaves: private},
	in:         {wrong: private, misuse: StoreErasedByIn, writes: true},
	out:        {wrong: public, misuse: PutErasedByOut, writes: true},
	get:        {wrong: private, misuse: GetWithoutOut},
	put:        {writes: true, leaves: public},
	accumulate: {wrong: private, misuse: GetWithoutOut, writes: true, leaves: public},
}

// A checker follows one rank's part of a window. A nil one checks nothing.
type checker struct {
	mu    sync.Mutex
	newer []side // by byte
}

// note records a use, or else returns why it is a misuse, and where.
func (c *checker) note(u use, s shape) (Misuse, int) {
	if c == nil {
		return 0, 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	effect := effects[u]
	for i := 0; i < s.blocks && effect.misuse != 0; i++ {
		if at := slices.Index(c.newer[s.start(i):][:s.length], effect.wrong); at >= 0 {
			return effect.misuse, s.start(i) + at
		}
	}
	for i := 0; i < s.blocks && effect.writes; i++ {
		block := c.newer[s.start(i):][:s.length]
		for at := range block {
			block[at] = effect.leaves
		}
	}
	return 0, 0
}
