package search

import (
	"errors"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
)

func TestLengthenedOutagesAreNotCalledMinimal(t *testing.T) {
	// Neither pause breaks the program. At twice the length, each does alone.
	const text = "faults: [{name: a, pause: n1, at: 10ms, for: 20ms}, {name: b, pause: n2, at: 10ms, for: 20ms}]"
	c := must.Get(scenarios.Parse("test", []byte(text), scenarios.Overrides{})).Cases[0]
	s := newSearcher(c, Options{Run: scenarios.Options{Program: func(n *node.Node) error {
		if n.Sleep(15 * time.Millisecond); n.Now() > 40*time.Millisecond {
			return errors.New("late")
		}
		return nil
	}}})
	k := &shrinker{searcher: s, best: &trial{Case: c}, find: &Find{Minimal: true}}
	k.verify(t.Context())
	if !k.find.Reliable() || k.find.Faults != 2 || k.find.Minimal {
		t.Errorf("the find is %+v", k.find)
	}
}
