package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/ui/internal/number"
)

const (
	// If more links or boxes than this have one state, only a sample is drawn.
	maxLinks, maxBoxes = 3200, 2100
	maxCallouts        = 12
	smallestMarked     = 7 // pixels
)

// A diagram is a topology with a run's faults on it.
type diagram struct {
	*layout
	*marks
	Blocks  []box
	Wires   []wires
	Shapes  []shape
	Labels  []label
	Caption string

	tiers   *tiers
	sampled bool
}

// wires are all the links of one state.
type wires struct {
	State state
	// Path is the data of an SVG path.
	Path string
	// Weight scales the line width, so that many links are drawn thinner.
	Weight float64
}

// A shape is a node or a switch.
type shape struct {
	box
	State  state
	Switch bool
	Name   string
	// Text is empty if there is no room for it.
	Text string
}

type label struct {
	box
	State state
	Text  string
	// Of is the box that a line leads to, unless the State is plain.
	Of box
}

func newDiagram(config topology.Config, run scenarios.CaseResult) (*diagram, error) {
	t, err := topology.Build(config, topology.LinkSettings{})
	if err != nil {
		return nil, err
	}
	d := &diagram{tiers: newTiers(t, config.Shape), marks: newMarks(t, run)}
	d.layout = newLayout(d.tiers)
	d.drawLinks()
	d.drawBoxes()
	d.drawBlocks()
	d.Caption = fmt.Sprintf("%s, %s and %s.",
		number.Of(len(t.Hosts), "node"), number.Of(len(t.Switches), "switch"), number.Of(len(t.Cables), "link"))
	if config.Shape != "" {
		d.Caption = prose(config.Shape) + ": " + d.Caption
	}
	if d.blocks != nil {
		d.Caption += " Each node in a block has its own link to the switch above, and takes that link's colour."
	}
	if d.sampled {
		d.Caption += " Only some are drawn."
	}
	return d, nil
}

// sample returns an evenly spaced selection of the indices in the wanted state, no longer than most.
func (d *diagram) sample(states []state, wanted state, most int) (chosen []int) {
	var all []int
	for i, s := range states {
		if s == wanted {
			all = append(all, i)
		}
	}
	n := min(len(all), most)
	for i := range n {
		chosen = append(chosen, all[i*len(all)/n])
	}
	d.sampled = d.sampled || n < len(all)
	return chosen
}

// drawLinks draws the links in the worst state last, so that they are on top.
func (d *diagram) drawLinks() {
	for s := plain; s <= lost; s++ {
		var path strings.Builder
		drawn := map[[2]box]bool{}
		for _, cable := range d.sample(d.cables, s, maxLinks) {
			ends := d.tiers.Cables[cable].Ends
			low, high := min(ends[0], ends[1]), max(ends[0], ends[1])
			from, to := d.boxes[low], d.boxes[high]
			if d.tiers.tier[low] < 0 && d.tiers.tier[high] == 0 && !d.round {
				top := cmp.Or(d.blocks[high], from)
				from = box{X: top.X, Y: top.Top()}
			}
			if line := [2]box{from, to}; !drawn[line] {
				drawn[line] = true
				fmt.Fprintf(&path, "M%s %sL%s %s", px(from.X), px(from.Y), px(to.X), px(to.Y))
			}
		}
		if len(drawn) > 0 {
			weight := min(math.Sqrt(60/float64(len(drawn))), 1)
			if d.tiers.isTree() { // no two cross
				weight = max(weight, 0.6)
			}
			d.Wires = append(d.Wires, wires{s, path.String(), weight})
		}
	}
}

func (d *diagram) drawBoxes() {
	states := slices.Clone(d.vertices)
	for host := range d.tiers.Hosts {
		if len(d.tiers.Cables) > 0 && (d.blocks != nil || d.boxes[host].W < d.named) {
			states[host] = max(states[host], d.cables[d.tiers.Uplink(host).Cable()])
		}
	}
	for s := failed; s >= plain; s-- { // boxes in the worst state get their labels placed first
		chosen := d.sample(states, s, maxBoxes)
		for _, v := range chosen {
			d.drawBox(topology.Vertex(v), s, s != plain && len(chosen) <= maxCallouts)
		}
	}
	slices.Reverse(d.Shapes)
}

// drawBox adds a node or switch. If few share its state, even a tiny box is enlarged and labelled.
func (d *diagram) drawBox(v topology.Vertex, s state, few bool) {
	b := shape{box: d.boxes[v], State: s, Switch: d.tiers.tier[v] >= 0, Name: d.tiers.Name(v)}
	name := b.Name
	if len(name) > longestName {
		name = text.Shorten(name, longestName-len("..."))
	}
	switch {
	case b.W >= d.named:
		b.Text = name
	case few:
		b.W, b.H = max(b.W, smallestMarked), max(b.H, smallestMarked)
		d.addCallout(label{d.beside(b.box, textWidth(name)), s, name, b.box})
	case d.round && !b.Switch:
		d.addLabel(label{box: d.beside(b.box, textWidth(name)), Text: name})
	}
	d.Shapes = append(d.Shapes, b)
}

// drawBlocks writes the first node's name below a block whose nodes are too small for their own.
func (d *diagram) drawBlocks() {
	for v := range topology.Vertex(len(d.boxes)) {
		block, packed := d.blocks[v]
		if !packed {
			continue
		}
		d.Blocks = append(d.Blocks, block)
		if hosts := d.tiers.below(v); d.boxes[hosts[0]].W < d.named {
			name := d.tiers.Name(hosts[0])
			if both := name + " to " + d.tiers.Name(hosts[len(hosts)-1]); textWidth(both) <= block.W {
				name = both
			}
			d.addLabel(label{box: d.beside(block, textWidth(name)), Text: name})
		}
	}
}

func (d *diagram) taken(room box) bool {
	return slices.ContainsFunc(d.Labels, func(l label) bool { return room.overlaps(l.box) })
}

// addLabel leaves out a label that would crowd another.
func (d *diagram) addLabel(l label) {
	if !d.taken(box{l.X, l.Y, l.W + boxHeight, l.H + boxHeight/2}) {
		d.Labels = append(d.Labels, l)
	}
}

// addCallout moves a label to the nearest free place on either side.
func (d *diagram) addCallout(l label) {
	wanted := l.box
	for shift := 0.0; shift < d.Width/2; shift += padding {
		for _, x := range []float64{wanted.X + shift, wanted.X - shift} {
			if l.box = d.inside(box{x, l.Y, l.W, l.H}); !d.taken(box{l.X, l.Y, l.W + padding, l.H}) {
				d.Labels = append(d.Labels, l)
				return
			}
		}
	}
}

func textWidth(s string) float64 { return float64(len(s)*letterWidth + 2*padding) }

// Narrowest is the width below which the text could not be read, so that the diagram scrolls.
func (d *diagram) Narrowest() float64 { return 0.7 * d.Width }
