package fabric

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/via/wire"
)

// journal keeps the trace of a run. The fabric calls it only if there is one.
type journal struct {
	trace.Trace
	level trace.Level
	// entries numbers each of Frames, so that a packet can find its own after
	// others have been let go. The numbers rise over all runs.
	entries []uint64
	// counts holds how many frames each selection has had, at each place.
	counts  map[selection]int
	numbers map[conversation]int
}

type conversation struct {
	nodes pair
	conn  uint32
}

// A selection is the frames that one nth counts: those between two nodes or on
// one cable, of one kind or of any.
type selection struct {
	from, to uint16
	cable    int
	protocol faults.Protocol
	conn     uint32
	kind     wire.Type
}

const betweenNodes = -1

// A mark is a packet's place in the journal.
type mark struct {
	entry uint64
	// crossed is the last link that it has crossed, or else its sender's.
	crossed topology.Hop
	// nth is its place in its selection between the nodes, and on that link.
	nth, nthOnCable int
}

// Trace sets how much is kept of the runs that begin from now on.
func (f *Fabric) Trace(level trace.Level) { f.level, f.journal = level, nil }

func (f *Fabric) beginJournal() {
	if f.level != trace.Off {
		f.journal = &journal{Trace: trace.Trace{Complete: true}, level: f.level, counts: map[selection]int{}, numbers: map[conversation]int{}}
		f.firstEntry = f.lastEntry + 1
	}
}

// Traced returns the trace of the present run so far, or nil if none is kept.
func (f *Fabric) Traced() *trace.Trace {
	j := f.journal
	if j == nil {
		return nil
	}
	t := j.Trace
	if t.Faults, t.Frames = slices.Clone(t.Faults), slices.Clone(t.Frames); j.level != trace.Full || !t.Complete {
		t.Frames, t.Complete = trace.Around(t.Frames), false
	}
	return &t
}

// identify gives a packet that has its destination the rest of its identity.
func (f *Fabric) identify(p *packet) {
	f.census.identify(p)
	if j := f.journal; j != nil {
		talk := conversation{pair{min(p.frame.From, p.frame.To), max(p.frame.From, p.frame.To)}, p.frame.Conn}
		j.numbers[talk]++
		p.mark = mark{crossed: f.topology.Uplink(int(p.frame.From)), nth: j.count(&p.frame, betweenNodes)}
		frame := f.describe(p, p.nth)
		frame.Number = j.numbers[talk]
		p.entry = f.enter(frame)
	}
}

// count returns the frame's place among those that its placed rule would select.
func (j *journal) count(d *faults.Frame, cable int) int {
	s := selection{from: d.From, to: d.To, cable: cable}
	j.counts[s]++
	if d.Type.Numbered() {
		return 0
	}
	if d.Selectable() {
		s.protocol, s.conn, s.kind = d.Protocol, d.Conn, d.Type
		j.counts[s]++
	}
	return j.counts[s]
}

func (f *Fabric) describe(p *packet, nth int) trace.Frame {
	hosts := f.topology.Hosts
	return trace.Frame{
		From: hosts[p.frame.From].Name, To: hosts[p.frame.To].Name,
		Match: p.frame.Match(nth), Size: p.frame.Size, At: f.now.Sub(f.origin),
	}
}

// enter adds a frame, and returns its number.
func (f *Fabric) enter(frame trace.Frame) uint64 {
	j := f.journal
	if len(j.Frames) == trace.MaxFrames {
		j.thin()
	}
	f.lastEntry++
	j.Frames, j.entries = append(j.Frames, frame), append(j.entries, f.lastEntry)
	return f.lastEntry
}

// thin cuts the older half of the frames, whose fates are as good as known, to an excerpt.
func (j *journal) thin() {
	const half = trace.MaxFrames / 2
	kept := trace.Around(j.Frames[:half])
	j.Frames, j.Complete = append(kept, j.Frames[half:]...), false
	j.entries = append(make([]uint64, len(kept), len(j.Frames)), j.entries[half:]...)
}

// entry returns the packet's frame, or nil if that is no longer kept.
func (j *journal) entry(p *packet) *trace.Frame {
	if i, found := slices.BinarySearch(j.entries, p.entry); found {
		return &j.Frames[i]
	}
	return nil
}

// journalled reports whether the packet was sent during the journal's run.
func (f *Fabric) journalled(p *packet) bool { return f.journal != nil && p.entry >= f.firstEntry }

// noteVerdict notes what the rules do to a packet that has crossed a cable.
func (f *Fabric) noteVerdict(p *packet, v *faults.Verdict) {
	p.crossed, p.nthOnCable = p.hop, f.journal.count(&p.frame, p.hop.Cable())
	if v == nil {
		return
	}
	if v.DroppedBy != nil {
		f.noteHit(p, v.DroppedBy, trace.Drop, faults.Rule{Drop: true})
	}
	if v.FlipBit != 0 {
		f.noteHit(p, v.CorruptedBy, trace.Corrupt, faults.Rule{Corrupt: new(units.Always)})
	}
	for _, step := range v.Steps {
		switch step.Action {
		case faults.Hold:
			f.noteHit(p, step.Rule, trace.Hold, faults.Rule{Hold: step.Wait})
		case faults.Reorder:
			f.noteHit(p, step.Rule, trace.Reorder, faults.Rule{Reorder: new(units.Always), Gap: step.Gap})
		case faults.Copy:
			f.noteHit(p, step.Rule, trace.Copy, faults.Rule{Duplicate: &faults.Duplicate{Rate: units.Always, After: step.Wait}})
		case faults.Shape:
		}
	}
}

func (f *Fabric) noteHit(p *packet, by *faults.Instance, action trace.Action, placed faults.Rule) {
	rule := by.Rule()
	if frame := f.journal.entry(p); frame != nil {
		frame.Hits = append(frame.Hits, trace.Hit{Rule: rule.Name, Action: action})
	}
	if !rule.Outage() {
		placed.Name = rule.Name
		f.place(p, trace.Fault{Rule: placed}, by.OnLink())
	}
}

// place completes a fault's rule with what selects the packet, on the last
// cable that it crossed or else between its nodes.
func (f *Fabric) place(p *packet, fault trace.Fault, onCable bool) {
	j := f.journal
	if j.Overrun = len(j.Faults) == trace.MaxFaults; j.Overrun {
		return
	}
	frame := f.describe(p, p.nth)
	if onCable {
		ends := f.topology.Cables[p.crossed.Cable()].Ends
		frame.Match, fault.Rule.Link = p.frame.Match(p.nthOnCable), []string{f.topology.Name(ends[0]), f.topology.Name(ends[1])}
	}
	selects := frame.Rule()
	fault.Rule.From, fault.Rule.To, fault.Rule.Match = selects.From, selects.To, selects.Match
	j.Faults = append(j.Faults, fault)
}

var fates = [...]trace.Fate{
	delivered: trace.Delivered, dropped: trace.Dropped, overflowed: trace.Overflowed,
	unplanned: trace.Unplanned, oversized: trace.Oversized,
}

func (f *Fabric) noteFate(p *packet, end fate) {
	frame := f.journal.entry(p)
	if frame != nil && !p.duplicate {
		frame.Fate = fates[end]
	}
	switch {
	case end == overflowed && !p.duplicate:
		// The nearest that a rule can come is the last place where rules saw the frame.
		onCable := p.crossed != f.topology.Uplink(int(p.frame.From))
		f.place(p, trace.Fault{Rule: faults.Rule{Name: "overflow", Drop: true}, Overflow: true}, onCable)
	case end == delivered && (p.duplicate || p.reordered):
		late := f.describe(p, p.nth)
		late.Fate, late.Late, late.Number = trace.Delivered, true, cmp.Or(frame, &trace.Frame{}).Number
		f.enter(late)
	}
}
