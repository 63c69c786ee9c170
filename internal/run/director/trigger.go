package director

import "github.com/vianet/vianet/faults"

// Trigger starts and ends the rules that wait for a line which a node's program has logged.
func (d *Director) Trigger(node, line string) error { return d.signal(d.triggers.Line(node, line)) }

func (d *Director) signal(signals []faults.Signal) error {
	for _, signal := range signals {
		if err := d.cluster.Signal(signal); err != nil {
			return err
		}
	}
	return nil
}
