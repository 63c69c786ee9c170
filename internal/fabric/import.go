package fabric

import "github.com/vianet/vianet/sched"

// Import hands a node a frame that some fabric's Export took. It has met its
// links and rules there, and meets none here.
func (f *Fabric) Import(now sched.Time, from, to int, frame []byte) {
	if f.Advance(now); f.nodes[to].crash() != nil {
		return
	}
	if f.topology.Hosts[from].Remote { // or else this very fabric has counted it
		f.nodes[to].received++
	}
	f.handOver(to, frame)
}
