package top

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

// A heatGrid is the map, measured for one drawing.
type heatGrid struct {
	*heatView
	from, to []nodeRange
	cells    [][]heatCell
	peak     float64
	// cell is the size of each. One that is tall enough has its figure beneath it.
	cell area
	// atRow and atColumn are the selection's, or -1.
	atRow, atColumn int
	// shaded caches rendered lines of cells, since thousands of cells have only a few looks.
	shaded map[shading]string
}

func (v *heatView) grid(from, to []nodeRange, room area, focused bool) *heatGrid {
	const widest, tallest = 28, 12
	g := &heatGrid{heatView: v, from: from, to: to, atRow: -1, atColumn: -1, shaded: map[shading]string{}}
	g.cell = area{min(room.width/len(to), widest), min(room.height/len(from), tallest)}
	g.cell.height = min(g.cell.height, max(g.cell.width/2, 1))
	if g.cell.height == 1 {
		g.cell.width = min(g.cell.width, max(v.nameWidth+1, 4))
	}
	if focused {
		g.atRow, g.atColumn = v.place(from, v.row), v.place(to, v.column)
	}
	for _, senders := range from {
		row := make([]heatCell, len(to))
		for i, receivers := range to {
			row[i] = v.add(senders, receivers)
			g.peak = max(g.peak, row[i].bytes)
		}
		g.cells = append(g.cells, row)
	}
	return g
}

func (g *heatGrid) label(node int, selected bool) string {
	colour := g.dim
	if selected {
		colour = g.accent.Bold(true)
	}
	return colour.Render(clip(g.nodeName(node), g.nameWidth))
}

// heading names as many columns as there is room for, the selected one among them.
func (g *heatGrid) heading() string {
	every := (g.nameWidth + g.cell.width) / g.cell.width
	first := max(g.atColumn, 0) % every
	line := blank(g.nameWidth + 1 + first*g.cell.width)
	for i := first; i < len(g.to); i += every {
		if room := min(every, len(g.to)-i) * g.cell.width; room >= min(len(g.nodeName(g.to[i].first)), g.nameWidth) {
			label := g.label(g.to[i].first, i == g.atColumn)
			if every == 1 {
				label = centre(label, room-1)
			}
			line += fit(label, room)
		}
	}
	return line
}

func (g *heatGrid) lines() []string {
	lines := []string{g.heading()}
	for row, senders := range g.from {
		for y := range g.cell.height {
			var line strings.Builder
			label := ""
			if y == g.centreLine() {
				label = g.label(senders.first, row == g.atRow)
			}
			line.WriteString(spread("", label, g.nameWidth) + " ")
			for column, cell := range g.cells[row] {
				line.WriteString(g.cellLine(cell, y, row == g.atRow && column == g.atColumn))
			}
			lines = append(lines, line.String())
		}
	}
	return lines
}

func (g *heatGrid) centreLine() int { return max(g.cell.height-2, 0) / 2 }

// A shading is how one line of a cell looks. Level is an index into shades, or -1 for no traffic.
type shading struct {
	level                  int
	lost, centre, selected bool
}

// cellLine draws line y of a cell.
func (g *heatGrid) cellLine(cell heatCell, y int, selected bool) string {
	width, gap := g.cell.width, ""
	if width > 3 {
		width, gap = width-1, " "
	}
	if y > 0 && y == g.cell.height-1 {
		if figure := g.amount(cell.bytes); cell.bytes > 0 && len(figure) <= width {
			return centre(g.dim.Render(figure), width) + gap
		}
		return blank(g.cell.width)
	}
	look := shading{-1, cell.lost > 0, y == g.centreLine(), selected}
	for level, floor := range floors {
		if cell.bytes > floor*g.peak {
			look.level = level
		}
	}
	if g.shaded[look] == "" {
		g.shaded[look] = g.shade(look, width) + gap
	}
	return g.shaded[look]
}

func (g *heatGrid) shade(look shading, width int) string {
	shade, colour, mark := " ", g.line, "·"
	if look.level >= 0 {
		shade, colour, mark = shades[look.level], g.ramp[look.level], shades[look.level]
	}
	if look.lost {
		colour, mark = g.bad, "×"
	}
	glyphs := slices.Repeat([]string{shade}, width)
	if look.centre {
		glyphs[(width-1)/2] = mark
	}
	if look.centre && look.selected {
		return inverse.Render("[") + colour.Render(strings.Join(glyphs[1:width-1], "")) + inverse.Render("]")
	}
	return colour.Render(strings.Join(glyphs, ""))
}

func (g *heatGrid) legend(width int) string {
	if g.peak == 0 {
		return g.dim.Render("No traffic now.")
	}
	var full, ramp string
	for level, shade := range shades {
		ceiling := append(floors[1:], 1)[level]
		full += g.ramp[level].Render(shade+shade) + g.dim.Render(" ≤"+g.amount(ceiling*g.peak)+"  ")
		ramp += g.ramp[level].Render(shade)
	}
	loss := g.bad.Render("×") + g.dim.Render(" loss")
	if lipgloss.Width(full+loss) > width {
		return ramp + g.dim.Render(" up to "+g.amount(g.peak)+"  ") + loss
	}
	return full + loss
}
