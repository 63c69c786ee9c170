package top

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/key"

	"github.com/vianet/vianet/ui/internal/number"
)

// heatView is the map of who talks to whom. Where there are more nodes than
// rows, a cell stands for a block of them, and can be opened.
type heatView struct {
	*viewData
	totals bool
	// opened has the parts of the map that the user has zoomed into, the innermost last.
	opened []zoom
	// row and column are nodes within the selected cell.
	row, column int
	// group is how many nodes a side of a cell had when last drawn.
	group int
}

// A zoom is a square of the map, which may reach past the last node.
type zoom struct{ row, column, nodes int }

// A nodeRange is the nodes from first up to end.
type nodeRange struct{ first, end int }

// A heatCell is the traffic of one block of pairs.
type heatCell struct{ bytes, lost float64 }

var (
	shades = [...]string{"░", "▒", "▓", "█"}
	// floors has the least share of the busiest cell that gets each shade.
	floors = [...]float64{0, 1.0 / 64, 1.0 / 8, 1.0 / 2}
)

func (v *heatView) name() string      { return "Map" }
func (v *heatView) refresh()          {}
func (v *heatView) filtered() *filter { return nil }

func (v *heatView) shown() zoom {
	if len(v.opened) == 0 {
		return zoom{nodes: len(v.nodes)}
	}
	return v.opened[len(v.opened)-1]
}

// ranges divides one axis of the map, starting at node first, into the nodes of each cell.
func (v *heatView) ranges(first int) (ranges []nodeRange) {
	end, group := min(first+v.shown().nodes, len(v.nodes)), max(v.group, 1)
	for ; first < end; first += group {
		ranges = append(ranges, nodeRange{first, min(first+group, end)})
	}
	return ranges
}

// place returns the index of the range that has a node, or else of the nearest.
func (v *heatView) place(ranges []nodeRange, node int) int {
	return min(max(node-ranges[0].first, 0)/max(v.group, 1), len(ranges)-1)
}

// step returns the range that is by places after the one that has node.
func (v *heatView) step(first, node, by int) nodeRange {
	ranges := v.ranges(first)
	return ranges[min(max(v.place(ranges, node)+by, 0), len(ranges)-1)]
}

func (v *heatView) selected() (from, to nodeRange) {
	return v.step(v.shown().row, v.row, 0), v.step(v.shown().column, v.column, 0)
}

func (v *heatView) press(key string) bool {
	by, moves := map[string][2]int{"up": {-1, 0}, "k": {-1, 0}, "down": {1, 0}, "j": {1, 0}, "left": {0, -1}, "right": {0, 1}}[key]
	switch shown := v.shown(); {
	case len(v.nodes) == 0:
		return false
	case moves:
		v.row, v.column = v.step(shown.row, v.row, by[0]).first, v.step(shown.column, v.column, by[1]).first
	case key == "enter" && v.group > 1 && v.group < shown.nodes:
		from, to := v.selected()
		v.opened = append(v.opened, zoom{from.first, to.first, v.group})
	case key == "esc" && len(v.opened) > 0:
		v.opened = v.opened[:len(v.opened)-1]
	case key == "t":
		v.totals = !v.totals
	default:
		return false
	}
	return true
}

func (v *heatView) target() (target, bool) {
	if len(v.nodes) == 0 {
		return target{}, false
	}
	names := func(nodes nodeRange) (names []string) {
		for _, node := range v.nodes[nodes.first:nodes.end] {
			names = append(names, node.Name)
		}
		return names
	}
	from, to := v.selected()
	return v.groupTarget(names(from), names(to)), true
}

func (v *heatView) hints() []key.Binding {
	var hints []key.Binding
	if v.group > 1 {
		hints = append(hints, hint("enter", "zoom"))
	}
	if len(v.opened) > 0 {
		hints = append(hints, hint("esc", "back"))
	}
	return slices.Concat(hints, faultHints, []key.Binding{hint("t", "totals")})
}

func (v *heatView) draw(a area) string { return v.box(v.pane(a, true), a) }

func (v *heatView) showsTotals() bool { return v.totals || v.ended }

func (v *heatView) add(from, to nodeRange) (cell heatCell) {
	totals := v.showsTotals()
	for _, sender := range v.pairs[from.first:from.end] {
		for i := to.first; i < min(to.end, len(sender)); i++ {
			if pair := &sender[i]; totals {
				cell.bytes, cell.lost = cell.bytes+float64(pair.bytes), cell.lost+float64(pair.lost)
			} else {
				cell.bytes, cell.lost = cell.bytes+sum(pair.recentBytes[:]), cell.lost+sum(pair.recentLost[:])
			}
		}
	}
	return cell
}

func (v *heatView) amount(bytes float64) string {
	if v.showsTotals() {
		return number.Size(bytes)
	}
	return number.ByteRate(v.perSecond(bytes, window))
}

func (v *heatView) rangeName(nodes nodeRange) string {
	if nodes.end-nodes.first == 1 {
		return v.nodeName(nodes.first)
	}
	return v.nodeName(nodes.first) + "…" + v.nodeName(nodes.end-1)
}

func (v *heatView) pane(a area, focused bool) pane {
	const around = 3 // lines: the receivers, the selection and the legend
	p, in, shown := pane{title: "Who talks to whom", focused: focused}, a.inside(), v.shown()
	room := area{in.width - v.nameWidth - 3, in.height - around}
	if shown.nodes == 0 || room.width < 2 || room.height < 1 {
		return p
	}
	across := min(room.height, room.width/2)
	v.group = (shown.nodes + across - 1) / across
	grid := v.grid(v.ranges(shown.row), v.ranges(shown.column), room, focused)

	p.remark, p.foot = v.dim.Render("now"), v.dim.Render("rows send to columns")
	if v.showsTotals() {
		p.remark = v.dim.Render("totals")
	}
	if v.group > 1 {
		p.foot = v.dim.Render(fmt.Sprintf("rows send to columns, %d nodes each", v.group))
	}
	p.lines = area{in.width, in.height - 2}.middle(grid.lines()...)
	selection := ""
	if focused {
		selection = v.describe(v.selected())
	}
	p.lines = append(p.lines, centre(selection, in.width), centre(grid.legend(in.width), in.width))
	return p
}

func (v *heatView) describe(from, to nodeRange) string {
	cell := v.add(from, to)
	receivers := v.rangeName(to)
	if from == to && from.end-from.first == 1 {
		receivers = anyNode // as in a trace.Pair
	}
	words := []string{bold.Render(v.rangeName(from) + " → " + receivers), v.amount(cell.bytes)}
	switch {
	case cell.lost > 0 && v.showsTotals():
		words = append(words, v.bad.Render(number.Compact(uint64(cell.lost))+" lost"))
	case cell.lost > 0:
		words = append(words, v.bad.Render(number.Rough(max(v.perSecond(cell.lost, window), 1))+" lost/s"))
	}
	return strings.Join(words, "   ")
}
