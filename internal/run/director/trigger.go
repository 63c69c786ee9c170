package director

import (
	"sync"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/run/trigger"
)

// triggers is locked until the cluster has had the signals, so that a rule's end cannot overtake its start.
type triggers struct {
	mu  sync.Mutex
	set *trigger.Set
}

// Trigger starts and ends the rules that wait for a line which a node's program has logged. It
// acts from the caller's goroutine, so that a rule never waits for a command to be started.
func (d *Director) Trigger(node, line string) error {
	return d.signal(func(set *trigger.Set) []faults.Signal { return set.Line(node, line) })
}

func (d *Director) signal(due func(*trigger.Set) []faults.Signal) error {
	d.triggers.mu.Lock()
	defer d.triggers.mu.Unlock()
	for _, signal := range due(d.triggers.set) {
		if d.run.Err() != nil {
			break
		}
		if err := d.cluster.Signal(signal); err != nil {
			return err
		}
	}
	return nil
}
