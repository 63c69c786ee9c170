package observe

import (
	"maps"
	"slices"

	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
)

// bucket returns the histogram's bucket for a time.
func (o *Observer) bucket(now sched.Time) *trace.Bucket {
	return o.journal.histogram.At(now.Sub(o.origin))
}

// chart counts a packet that has ended.
func (o *Observer) chart(now sched.Time, p *Packet, fate trace.Fate) {
	b := o.bucket(now)
	if fate == trace.Delivered {
		b.Frames++
		b.Bytes += uint64(p.Frame.Size)
		return
	}
	b.Lost++
	if fate != trace.Unroutable { // which never reached a link
		o.faultsOn(p.Hop.Cable()).Lost++
	}
}

func (o *Observer) faultsOn(cable int) *trace.Link {
	link := o.journal.links[cable]
	if link == nil {
		link = &trace.Link{Ends: o.cableEnds(cable)}
		o.journal.links[cable] = link
	}
	return link
}

func (o *Observer) cableEnds(cable int) [2]string {
	ends := o.topology.Cables[cable].Ends
	return [2]string{o.topology.Name(ends[0]), o.topology.Name(ends[1])}
}

// faultedLinks are in the order of the topology.
func (j *journal) faultedLinks() (links []trace.Link) {
	for _, cable := range slices.Sorted(maps.Keys(j.links)) {
		links = append(links, *j.links[cable])
	}
	return links
}
