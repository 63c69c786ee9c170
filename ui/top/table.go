package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/viewport"
	"github.com/charmbracelet/x/ansi"

	"github.com/vianet/vianet/internal/base/text"
)

// A column draws one cell of each row that is on the screen.
type column[T any] struct {
	title string
	// width is the minimum. grow is the column's weight when spare width is shared out.
	width, grow int
	right       bool
	// from is the width of the narrowest table that has room for the column.
	from int
	cell func(row T, width int) string
}

// An order puts the rows with the highest keys first.
type order[T any] struct {
	name string
	key  func(T) float64
}

// A cursor is a place in a list that may be longer than the screen.
type cursor struct{ at, top, page int }

// move handles a key in a list of n rows, and reports whether it is a movement key.
func (c *cursor) move(key string, n int) bool {
	by, ok := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -c.page, "pgdown": c.page, "home": -n, "g": -n, "end": n, "G": n,
	}[key]
	c.at = max(min(c.at+by, n-1), 0)
	return ok
}

// show scrolls so that the cursor is among the lines that fit.
func (c *cursor) show(n, fitting int) {
	c.page = max(fitting, 1)
	c.top = max(min(max(c.top, c.at-c.page+1), c.at, n-c.page), 0)
}

// tableMargin is the lines that a table takes besides its rows: the border and the titles.
const tableMargin = 3

// A table is a list that can be scrolled, filtered and sorted.
type table[T comparable] struct {
	cursor
	rows   []T
	filter filter
	// words returns the text of a row that a filter searches.
	words  func(T) string
	orders []order[T]
	// sorted is 1 + the index of the order in use, or 0 for unsorted.
	sorted int
	// chosen is set once the user has picked a row. The cursor then follows that row if the order changes.
	chosen bool
}

// fill replaces the rows with those of all that pass the filter.
func (t *table[T]) fill(all []T) {
	before, _ := t.selected()
	t.rows = t.rows[:0]
	for _, row := range all {
		if t.filter.empty() || t.filter.passes(t.words(row)) {
			t.rows = append(t.rows, row)
		}
	}
	if t.sorted > 0 {
		key := t.orders[t.sorted-1].key
		slices.SortStableFunc(t.rows, func(a, b T) int { return cmp.Compare(key(b), key(a)) })
	}
	if i := slices.Index(t.rows, before); t.chosen && i >= 0 {
		t.at = i
	}
	t.at = max(min(t.at, len(t.rows)-1), 0)
}

func (t *table[T]) selected() (row T, ok bool) {
	if t.at >= len(t.rows) {
		return row, false
	}
	return t.rows[t.at], true
}

// choose returns the selected row, for the user to act on.
func (t *table[T]) choose() (T, bool) {
	t.chosen = true
	return t.selected()
}

func (t *table[T]) press(key string) bool {
	if key == "s" {
		t.sorted, t.at, t.chosen = (t.sorted+1)%(len(t.orders)+1), 0, false
		return true
	}
	moved := t.move(key, len(t.rows))
	t.chosen = t.chosen || moved
	return moved
}

// pane formats only the rows that fit the area. A table with no rows shows the empty lines instead.
func (t *table[T]) pane(th *theme, title string, columns []column[T], a area, focused bool, empty ...string) pane {
	p, in := pane{title: title, focused: focused}, a.inside()
	var remarks []string
	if !t.filter.empty() {
		remarks, empty = append(remarks, th.warn.Render("/"+t.filter.String())), []string{th.dim.Render("Nothing matches. Esc clears the filter.")}
	}
	if t.sorted > 0 {
		remarks = append(remarks, th.dim.Render("by "+t.orders[t.sorted-1].name))
	}
	p.remark = strings.Join(remarks, "  ")
	if len(t.rows) == 0 {
		p.lines = in.middle(empty...)
		return p
	}
	t.show(len(t.rows), in.height-1)
	if len(t.rows) > t.page && (focused || t.orders != nil) {
		p.foot = th.dim.Render(fmt.Sprintf("%d of %d", t.at+1, len(t.rows)))
	}
	columns, gap := arrange(columns, in.width)
	p.lines = []string{" " + th.dim.Render(strings.Join(cells(columns, func(c *column[T]) string { return c.title }), gap))}
	for i := t.top; i < min(t.top+t.page, len(t.rows)); i++ {
		row := cells(columns, func(c *column[T]) string { return c.cell(t.rows[i], c.width) })
		line := " " + strings.Join(row, gap)
		if focused && i == t.at {
			row[0] = th.accent.Bold(true).Render("▸" + ansi.Strip(row[0]))
			line = th.highlight(clip(strings.Join(row, gap), in.width), in.width)
		}
		p.lines = append(p.lines, line)
	}
	return p
}

// arrange returns the columns that a table of some width has room for, with the
// widths that they get, and what goes between them.
func arrange[T any](columns []column[T], width int) ([]column[T], string) {
	const minShare = 6
	columns = slices.DeleteFunc(columns, func(c column[T]) bool { return c.from > width })
	spare, shares := width-1, 0
	for _, c := range columns {
		spare, shares = spare-c.width-1, shares+c.grow
	}
	gap := " "
	if spare-len(columns)+1 >= minShare*shares {
		gap, spare = "  ", spare-len(columns)+1
	}
	for i := range columns {
		if c := &columns[i]; c.grow > 0 && spare > 0 {
			more := spare * c.grow / shares
			c.width, spare, shares = c.width+more, spare-more, shares-c.grow
		}
	}
	return columns, gap
}

func cells[T any](columns []column[T], content func(*column[T]) string) []string {
	row := make([]string, len(columns))
	for i := range columns {
		if c := &columns[i]; c.right {
			row[i] = spread("", content(c), c.width)
		} else {
			row[i] = fit(content(c), c.width)
		}
	}
	return row
}

// scroll moves a viewport with the keys that move a table's cursor, and reports whether key is one.
func scroll(page *viewport.Model, key string) bool {
	c := cursor{at: page.YOffset(), page: page.Height()}
	moved := c.move(key, page.TotalLineCount())
	page.SetYOffset(c.at)
	return moved
}

// scrollPane shows as many of the lines as fit, from where the viewport is scrolled to.
func (t *theme) scrollPane(page *viewport.Model, title string, lines []string, a area) pane {
	page.SetWidth(a.inside().width)
	page.SetHeight(a.inside().height)
	page.SetContentLines(lines)
	page.SetYOffset(page.YOffset()) // a taller area leaves less to scroll
	p := pane{title: title, focused: true, lines: strings.Split(page.View(), "\n")}
	if more := len(lines) - page.YOffset() - page.Height(); more > 0 {
		p.foot = t.dim.Render(fmt.Sprintf("↓ %d more", more))
	}
	return p
}

// A filter is words that a row must all have, or must lack if they start with "!".
type filter []string

func parseFilter(typed string) filter { return strings.Fields(strings.ToLower(typed)) }

func (f filter) empty() bool { return len(f) == 0 }

func (f filter) String() string { return text.Printable(strings.Join(f, " ")) }

func (f filter) passes(row string) bool {
	row = strings.ToLower(row)
	for _, word := range f {
		if word, lacks := strings.CutPrefix(word, "!"); word != "" && has(row, word) == lacks {
			return false
		}
	}
	return true
}

// has finds a word anywhere but in the middle of a number, so that n1 is not n10.
func has(row, word string) bool {
	digit := func(i int) bool { return i >= 0 && i < len(row) && row[i] >= '0' && row[i] <= '9' }
	splits := func(i int) bool { return digit(i-1) && digit(i) }
	for at := 0; ; at++ {
		i := strings.Index(row[at:], word)
		if i < 0 {
			return false
		}
		at += i
		if !splits(at) && !splits(at+len(word)) {
			return true
		}
	}
}
