package fabric

import (
	"maps"
	"slices"

	"github.com/vianet/vianet/trace"
)

// bucket returns the timeline's bucket for the event in hand.
func (f *Fabric) bucket() *trace.Bucket { return f.journal.timeline.At(f.now.Sub(f.origin)) }

// chart counts a packet that has ended.
func (f *Fabric) chart(p *packet, end fate) {
	b := f.bucket()
	if end == delivered {
		b.Frames++
		b.Bytes += uint64(p.frame.Size)
		return
	}
	if b.Lost++; end != unroutable { // which never reached a link
		f.faultsOn(p.hop.Cable()).Lost++
	}
}

func (f *Fabric) faultsOn(cable int) *trace.Link {
	link := f.journal.links[cable]
	if link == nil {
		link = &trace.Link{Ends: f.cableEnds(cable)}
		f.journal.links[cable] = link
	}
	return link
}

func (f *Fabric) cableEnds(cable int) [2]string {
	ends := f.topology.Cables[cable].Ends
	return [2]string{f.topology.Name(ends[0]), f.topology.Name(ends[1])}
}

// faultedLinks are in the order of the topology.
func (j *journal) faultedLinks() (links []trace.Link) {
	for _, cable := range slices.Sorted(maps.Keys(j.links)) {
		links = append(links, *j.links[cable])
	}
	return links
}
