package fabric

import "github.com/vianet/vianet/sched"

// Import hands a node a frame that some fabric's Export took. It has met its
// links and rules there, and meets none here but a crash of its receiver.
func (f *Fabric) Import(now sched.Time, from, to int, frame []byte) {
	f.Advance(now)
	if f.tap != nil && f.topology.Hosts[from].Remote {
		f.showImported(from, to, frame, f.nodes[to].crash())
	}
	if by := f.nodes[to].crash(); by != nil {
		by.CountSilenced()
		f.nodes[from].counters.Dropped++
		return
	}
	if f.topology.Hosts[from].Remote { // or else this very fabric has counted it
		f.nodes[to].received++
	}
	f.handOver(to, frame)
}
