package fabric

import (
	"slices"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/trace"
)

// A Sink takes a record of each frame that ends. Its methods must not wait, or
// call the Fabric.
type Sink interface {
	// Wants is asked of every frame. A notable one was lost, or more than delayed.
	Wants(now sched.Time, notable bool) bool
	// Put takes a record in two parts, which are valid only during the call.
	Put(head, data []byte)
}

// A Viewer is one who watches the fabric.
type Viewer struct {
	Sink Sink
	// Keep is how many bytes of each frame go into its record. Zero keeps them all.
	Keep int
	// Counts has the fabric count the traffic of pairs and connections.
	Counts bool
}

// tap is what the fabric keeps while it has viewers. None of it bears on what
// happens to a frame.
type tap struct {
	viewers []*Viewer
	traffic *traffic // nil unless a viewer wants it
	// numbers counts each pair's frames of no connection.
	numbers map[pair]uint32
	head    []byte // scratch
}

// A hit is what one rule did to a packet.
type hit struct {
	rule   *faults.Instance
	action trace.Action
}

// Attach adds a viewer.
func (f *Fabric) Attach(v *Viewer) {
	if f.tap == nil {
		f.tap = &tap{numbers: map[pair]uint32{}}
	}
	if f.tap.viewers = append(f.tap.viewers, v); v.Counts && f.tap.traffic == nil {
		f.tap.traffic = newTraffic(len(f.nodes))
	}
}

// Detach removes a viewer that was attached.
func (f *Fabric) Detach(v *Viewer) {
	t := f.tap
	t.viewers = slices.DeleteFunc(t.viewers, func(other *Viewer) bool { return other == v })
	if !slices.ContainsFunc(t.viewers, func(v *Viewer) bool { return v.Counts }) {
		t.traffic.release()
		t.traffic = nil
	}
	if len(t.viewers) == 0 {
		f.tap = nil
	}
}

// Origin returns when the present run began.
func (f *Fabric) Origin() sched.Time { return f.origin }

// begin zeroes the counts for a new run.
func (t *tap) begin(nodes int, serial uint64) {
	if clear(t.numbers); t.traffic != nil {
		t.traffic.release()
		t.traffic = newTraffic(nodes)
		t.traffic.after = serial
	}
}

var stepActions = [...]trace.Action{faults.Shape: trace.Delay, faults.Hold: trace.Hold, faults.Reorder: trace.Reorder, faults.Copy: trace.Copy}

// tapVerdict notes which rules act on a packet that they let live.
func (p *packet) tapVerdict(v *faults.Verdict) {
	if v.FlipBit != 0 {
		p.hits = append(p.hits, hit{v.CorruptedBy, trace.Corrupt})
	}
	for _, step := range v.Steps {
		if acts(step) {
			p.hits = append(p.hits, hit{step.Rule, stepActions[step.Action]})
		}
	}
}

// drop loses a packet to a rule.
func (f *Fabric) drop(p *packet, by *faults.Instance) {
	if f.tap != nil && by != nil {
		p.hits = append(p.hits, hit{by, trace.Drop})
	}
	f.finish(p, dropped)
}

// block loses a packet to a link that is down or a node that has crashed, which no verdict tells of.
func (f *Fabric) block(p *packet, by *faults.Instance) {
	if f.journalled(p) && by != nil && !p.duplicate { // a copy shares its original's entry
		f.journal.hit(p, by.Name(), trace.Drop)
	}
	f.drop(p, by)
}

// show gives the viewers a packet that has ended.
func (f *Fabric) show(p *packet, end fate) {
	t := f.tap
	if p.conn == nil && p.addressed() {
		nodes := pair{min(p.frame.From, p.frame.To), max(p.frame.From, p.frame.To)}
		t.numbers[nodes]++
		p.number = t.numbers[nodes]
	}
	if t.traffic != nil {
		t.traffic.count(f.now, p, end != delivered)
	}
	notable := end != delivered || slices.ContainsFunc(p.hits, func(h hit) bool { return h.action != trace.Delay })
	t.head = t.head[:0]
	for _, v := range t.viewers {
		if !v.Sink.Wants(f.now, notable) {
			continue
		}
		if len(t.head) == 0 {
			t.head = f.appendHead(t.head, p, end)
		}
		data := p.data
		if v.Keep > 0 {
			data = data[:min(len(data), v.Keep)]
		}
		setDataLength(t.head, len(data))
		v.Sink.Put(t.head, data)
	}
}

// showImported shows a frame that another machine's fabric has carried. It has
// no identity here.
func (f *Fabric) showImported(from, to int, frame []byte, droppedBy *faults.Instance) {
	p, end := packet{data: frame}, delivered
	p.frame.From, p.frame.To = uint16(from), uint16(to)
	if p.describe(); droppedBy != nil {
		p.hits, end = []hit{{droppedBy, trace.Drop}}, dropped
	}
	f.show(&p, end)
}

// addressed reports whether the packet is for one known node.
func (p *packet) addressed() bool { return !p.broadcast && !p.stray }
