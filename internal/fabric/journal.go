package fabric

import (
	"slices"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/units"
)

// journal keeps the trace of a run. The fabric calls it only if there is one.
type journal struct {
	level trace.Level
	// entries are an excerpt of so many older frames, and then every frame since.
	entries []entry
	older   int
	thinned bool

	faults   []trace.Fault
	overrun  bool
	counts   tallies
	timeline trace.Timeline
	links    map[int]*trace.Link // by cable
}

// An entry is what a trace.Frame is made from. Few ever become one.
type entry struct {
	frame         faults.Frame
	discriminator faults.Discriminator
	// serial lets a packet find its own entry. It rises over all runs.
	serial      uint64
	nth, number int
	at          time.Duration
	fate        trace.Fate
	late        bool
	hits        []trace.Hit
}

func (e *entry) Faulted() bool { return len(e.hits) > 0 || e.fate > trace.Delivered || e.late }

func (e *entry) Idle() bool { return e.frame.Type.Idle() }

func (e *entry) With(other *entry) bool {
	a, b := &e.frame, &other.frame
	return a.Conn == b.Conn && (a.From == b.From && a.To == b.To || a.From == b.To && a.To == b.From)
}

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
		f.journal = &journal{level: f.level, counts: tallies{evicted: map[selection]int{}}, links: map[int]*trace.Link{}}
		f.firstEntry = f.lastEntry + 1
	}
}

// Traced returns the trace of the present run so far, or nil if none is kept.
func (f *Fabric) Traced() *trace.Trace {
	j := f.journal
	if j == nil {
		return nil
	}
	t := &trace.Trace{
		Complete: j.level == trace.Full && !j.thinned, Faults: slices.Clone(j.faults), Overrun: j.overrun,
		Timeline: j.timeline.Clone(), Links: j.faultedLinks(),
	}
	entries := j.entries
	if !t.Complete {
		entries = trace.Around(entries)
	}
	for _, e := range entries {
		frame := traceFrame(f.topology.Hosts, &e.frame, e.discriminator, e.nth)
		frame.Number, frame.At, frame.Fate, frame.Hits, frame.Late = e.number, e.at, e.fate, slices.Clone(e.hits), e.late
		t.Frames = append(t.Frames, frame)
	}
	return t
}

// identify gives a packet that has its destination the rest of its identity.
func (f *Fabric) identify(p *packet) {
	if f.census.identify(p); p.conn != nil && !p.conn.retiring && p.conn.over() {
		f.retire(p.conn)
	}
	if j := f.journal; j != nil {
		p.mark = mark{crossed: f.topology.Uplink(int(p.frame.From)), nth: j.counts.nth(p, betweenNodes)}
		e := f.enter(p)
		e.number, p.entry = j.counts.number(p), e.serial
	}
}

// traceFrame describes a frame that is the nth of those that its placed rule would select.
func traceFrame(hosts []topology.Host, d *faults.Frame, discriminator faults.Discriminator, nth int) trace.Frame {
	frame := trace.Frame{From: hosts[d.From].Name, To: hosts[d.To].Name, Match: d.Match(nth), Size: d.Size}
	if d.Flow.Number == 0 {
		return frame
	}
	frame.Flow = trace.Flow{Opener: hosts[d.Flow.Opener-1].Name, Discriminator: discriminator, Conn: int(d.Flow.Number), Nth: nth}
	frame.Match = d.Match(int(d.Ordinal) + 1)
	return frame
}

// discriminator returns that of the packet's flow, if it has one.
func (p *packet) discriminator() faults.Discriminator {
	if p.conn == nil {
		return ""
	}
	return p.conn.flow.discriminator
}

// enter adds an entry for the packet, which is valid until the next.
func (f *Fabric) enter(p *packet) *entry {
	j := f.journal
	if len(j.entries) == trace.MaxFrames {
		j.thin()
	}
	f.lastEntry++
	j.entries = append(j.entries, entry{frame: p.frame, discriminator: p.discriminator(), serial: f.lastEntry, nth: p.nth, at: f.now.Sub(f.origin)})
	return &j.entries[len(j.entries)-1]
}

// thin cuts the older half of the entries, whose fates are as good as known, to an excerpt.
func (j *journal) thin() {
	const half = trace.MaxFrames / 2
	j.older, j.thinned = copy(j.entries, trace.Around(j.entries[:half])), true
	j.entries = append(j.entries[:j.older], j.entries[half:]...)
}

// entry returns the packet's entry, or nil if it is too old to change.
func (j *journal) entry(p *packet) *entry {
	recent := j.entries[j.older:]
	if p.entry < recent[0].serial {
		return nil
	}
	return &recent[p.entry-recent[0].serial]
}

func (j *journal) hit(p *packet, rule string, action trace.Action) {
	if e := j.entry(p); e != nil {
		e.hits = append(e.hits, trace.Hit{Rule: rule, Action: action})
	}
}

// journalled reports whether the packet was sent during the journal's run.
func (f *Fabric) journalled(p *packet) bool { return f.journal != nil && p.entry >= f.firstEntry }

// noteVerdict notes what the rules do to a packet that has crossed a cable.
func (f *Fabric) noteVerdict(p *packet, v *faults.Verdict) {
	p.crossed, p.nthOnCable = p.hop, f.journal.counts.nth(p, p.hop.Cable())
	if v == nil {
		return
	}
	if v.FlipBit != 0 || slices.ContainsFunc(v.Steps, acts) {
		f.faultsOn(p.hop.Cable()).Affected++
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
			f.noteHit(p, step.Rule, trace.Reorder, faults.Rule{Reorder: new(units.Always), Gap: step.Gap, Within: step.Wait})
		case faults.Copy:
			f.noteHit(p, step.Rule, trace.Copy, faults.Rule{Duplicate: &faults.Duplicate{Rate: units.Always, After: step.Wait}})
		case faults.Shape:
		}
	}
}

// acts is false for the step that only keeps a frame behind others that a rule delays.
func acts(s faults.Step) bool { return s.Action != faults.Shape || s.Wait != 0 || s.Rate != 0 }

func (f *Fabric) noteHit(p *packet, by *faults.Instance, action trace.Action, placed faults.Rule) {
	rule := by.Rule()
	f.journal.hit(p, rule.Name, action)
	if action != trace.Drop {
		f.bucket().Disturbed++
	}
	if !rule.Outage() {
		placed.Name, placed.LegacyDraws = rule.Name, rule.LegacyDraws && action == trace.Corrupt // which bit is a draw
		f.place(p, trace.Fault{Rule: placed}, by.OnLink())
	}
}

// place completes a fault's rule with what selects the packet, on the last
// cable that it crossed or else between its nodes.
func (f *Fabric) place(p *packet, fault trace.Fault, onCable bool) {
	j := f.journal
	if j.overrun = len(j.faults) == trace.MaxFaults; j.overrun {
		return
	}
	nth := p.nth
	if onCable {
		ends := f.cableEnds(p.crossed.Cable())
		nth, fault.Rule.Link = p.nthOnCable, ends[:]
	}
	frame := traceFrame(f.topology.Hosts, &p.frame, p.discriminator(), nth)
	selects := frame.Rule()
	fault.Rule.From, fault.Rule.To, fault.Rule.Match = selects.From, selects.To, selects.Match
	j.faults = append(j.faults, fault)
}

var fates = [...]trace.Fate{
	delivered: trace.Delivered, dropped: trace.Dropped, overflowed: trace.Overflowed,
	unplanned: trace.Unplanned, oversized: trace.Oversized,
}

func (f *Fabric) noteFate(p *packet, end fate) {
	number := 0
	if e := f.journal.entry(p); e != nil {
		if number = e.number; !p.duplicate {
			e.fate = fates[end]
		}
	}
	switch {
	case end == overflowed && !p.duplicate:
		// The nearest that a rule can come is the last place where rules saw the frame.
		onCable := p.crossed != f.topology.Uplink(int(p.frame.From))
		f.place(p, trace.Fault{Rule: faults.Rule{Name: "overflow", Drop: true}, Overflow: true}, onCable)
	case end == delivered && (p.duplicate || p.reordered):
		late := f.enter(p)
		late.fate, late.late, late.number = trace.Delivered, true, number
	}
}
