package forward

import (
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/live/machine"
	"github.com/vianet/vianet/sched"
)

// DoCounted is Do, after the fabric has been told of every frame that the
// kernel has dropped so far.
func (l *Loop) DoCounted(job func(f *fabric.Fabric, now sched.Time) error) error {
	// This is slow for many nodes, so traffic does not wait for it.
	vethDrops, err := machine.VethDrops(l.nodes)
	if err != nil {
		return err
	}
	return l.Do(func(f *fabric.Fabric, now sched.Time) error {
		if err := l.countRxRings(); err != nil {
			return err
		}
		for port := range l.ports {
			if err := l.countPort(port); err != nil {
				return err
			}
		}
		for node, drops := range vethDrops {
			// Another caller may have brought a later reading first.
			if drops > l.vethDrops[node] {
				l.lost[node] += drops - l.vethDrops[node]
				l.vethDrops[node] = drops
			}
			f.CountUnplanned(node, l.lost[node])
			l.lost[node] = 0
		}
		return job(f, now)
	})
}

func (l *Loop) countRxRings() error {
	for _, in := range l.rings {
		if err := in.count(l.lost); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loop) countPort(port *Port) error {
	_, dropped, err := port.socket.Counts()
	l.lost[port.node] += uint64(dropped)
	return err
}
