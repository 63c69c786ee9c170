package report

import (
	"math"

	"github.com/vianet/vianet/topology"
)

// Sizes, in pixels.
const (
	widest      = 880
	boxHeight   = 22
	letterWidth = 7
	padding     = 4
	tierHeight  = 72
	// Blocks of nodes grow no taller than this.
	tallestBlock = 320
	// A row of more switches than this is bent into a circle, which is longer.
	mostColumns = 160
	// longestName is how many characters of a name are drawn.
	longestName = 16
)

// A box is given by its centre.
type box struct{ X, Y, W, H float64 }

func (b box) Left() float64 { return b.X - b.W/2 }
func (b box) Top() float64  { return b.Y - b.H/2 }

func (b box) overlaps(other box) bool {
	return math.Abs(b.X-other.X) < (b.W+other.W)/2 && math.Abs(b.Y-other.Y) < (b.H+other.H)/2
}

// A layout says where everything is drawn.
type layout struct {
	Width, Height float64
	boxes         []box // by vertex
	// blocks are drawn around the nodes of each switch, in place of their links, if a row is too short for them.
	blocks map[topology.Vertex]box
	round  bool
	// named is the width of a box that has its name in it.
	named float64
}

// newLayout draws a hierarchical topology in rows, and any other in a circle.
func newLayout(s *tiers) *layout {
	letters := 0
	for v := range s.tier {
		letters = max(letters, min(len(s.Name(topology.Vertex(v))), longestName))
	}
	l := &layout{boxes: make([]box, len(s.tier)), named: float64(letters*letterWidth + 3*padding)}
	if len(s.switches) == 0 {
		l.pair()
		return l
	}
	slots := float64(s.slots())
	fitsARow := slots*(l.named+padding) <= widest
	switch some, far := s.sideways(); {
	case far, some && !fitsARow, len(s.switches[0]) > mostColumns:
		l.circle(s)
	case fitsARow:
		l.Width = min(slots*(l.named+48), widest)
		along := s.across(false)
		y := l.rows(s, along)
		for host := range s.Hosts {
			l.boxes[host] = box{along[host] * l.Width, y, l.named, boxHeight}
		}
		l.Height = y + boxHeight
	default:
		l.Width = widest
		l.pack(s, l.rows(s, s.across(true))-tierHeight/2)
	}
	return l
}

// pair lays out one node, or two with a cable between them.
func (l *layout) pair() {
	room := l.named + 2*tierHeight
	l.Width, l.Height = room*float64(len(l.boxes)), 2*boxHeight
	for i := range l.boxes {
		l.boxes[i] = box{room * (float64(i) + 0.5), boxHeight, l.named, boxHeight}
	}
}

// fitted returns a box that has its name in it if there is room, or else a dot.
func (l *layout) fitted(x, y, room float64) box {
	if room >= l.named+padding {
		return box{x, y, l.named, boxHeight}
	}
	size := min(max(0.7*room, 1.5), 12)
	return box{x, y, size, size}
}

// rows places the switches, and returns how far down the next row would be.
func (l *layout) rows(s *tiers, along []float64) (y float64) {
	y = boxHeight
	for tier := len(s.switches) - 1; tier >= 0; tier-- {
		for _, v := range s.switches[tier] {
			l.boxes[v] = l.inside(l.fitted(along[v]*l.Width, y, l.Width/float64(len(s.switches[tier]))))
		}
		y += tierHeight
	}
	return y
}

// pack puts each switch's nodes in a block below it, in the largest cells that fit.
func (l *layout) pack(s *tiers, top float64) {
	most := 0.0
	for _, v := range s.switches[0] {
		most = max(most, float64(len(s.below(v))))
	}
	column := l.Width / float64(len(s.switches[0]))
	gap := min(padding, column/12)
	room := column - 4*gap
	w, h, margin := l.named+padding, float64(boxHeight+padding), float64(padding)
	for size := min(18, room); w > room || math.Ceil(most/math.Floor(room/w))*h > tallestBlock; size *= 0.9 {
		w, h, margin = size, size, size/5
	}
	rows := math.Ceil(most / math.Floor(room/w))
	columns := int(math.Ceil(most / rows))
	if columns > 10 && math.Ceil(most/float64(columns/10*10))*h <= tallestBlock {
		columns = columns / 10 * 10 // rows that are easy to count along
	}
	l.blocks = map[topology.Vertex]box{}
	for _, v := range s.switches[0] {
		hosts := s.below(v)
		if len(hosts) == 0 {
			continue
		}
		block := box{X: l.boxes[v].X, W: float64(min(len(hosts), columns))*w + 2*gap, H: float64((len(hosts)-1)/columns+1)*h + 2*gap}
		block.Y = top + block.H/2
		for i, host := range hosts {
			l.boxes[host] = box{block.Left() + gap + (float64(i%columns)+0.5)*w, top + gap + (float64(i/columns)+0.5)*h, w - margin, h - margin}
		}
		l.blocks[v], l.Height = block, max(l.Height, top+block.H+1.5*boxHeight)
	}
}

// circle puts the nodes on the outside, and each tier further in.
func (l *layout) circle(s *tiers) {
	const smallest, largest = 110, 330
	turn := 2 * math.Pi
	if s.isTree() {
		turn *= 0.94 // so that a line does not look like a ring
	}
	slots := float64(s.slots())
	step := l.named + 16
	outer := min(max(slots*(l.named+3*padding)/turn+step, smallest), largest)
	inner := outer - step
	if outer*turn/slots < l.named+padding {
		inner = outer - boxHeight
	}
	l.round, l.Width, l.Height = true, 2*(outer+l.named+boxHeight), 2*(outer+1.5*boxHeight)
	along := s.across(false)
	place := func(v topology.Vertex, radius, room float64) {
		sin, cos := math.Sincos((along[v] - 0.5) * turn)
		l.boxes[v] = l.fitted(l.Width/2+radius*sin, l.Height/2-radius*cos, room)
	}
	for host := range s.Hosts {
		place(topology.Vertex(host), outer, outer*turn/slots)
	}
	depth := inner / float64(len(s.switches))
	for tier, switches := range s.switches {
		radius := inner - float64(tier)*depth
		for _, v := range switches {
			place(v, radius, min(radius*turn/float64(len(switches)), depth))
		}
	}
}

// beside returns where a label of the given width goes, for a box that is too small to hold it.
func (l *layout) beside(b box, width float64) box {
	label := box{b.X, l.Height - boxHeight/2, width, boxHeight - padding}
	if l.round {
		dx, dy := b.X-l.Width/2, b.Y-l.Height/2
		distance := math.Hypot(dx, dy)
		label.X, label.Y = b.X+dx/distance*(width/2+10), b.Y+dy/distance*(boxHeight-2)
	}
	return l.inside(label)
}

func (l *layout) inside(b box) box {
	b.X = min(max(b.X, b.W/2+1), l.Width-b.W/2-1)
	return b
}
