package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var (
	headings = []string{"Work", "vianet", "Compared with", "Its figure", "Ratio (range)", "Target", "Met"}
	english  = message.NewPrinter(language.English)
)

// markdown returns a table for each section, and how to install what was missing.
func markdown(results []result) string {
	var out strings.Builder
	var missing []string
	var lines [][]string
	for i, r := range results {
		missing = append(missing, strings.Fields(r.Missing)...)
		lines = append(lines, r.cells())
		if i == len(results)-1 || results[i+1].Section != r.Section {
			out.WriteString("## " + r.Section + "\n\n" + table(lines) + "\n")
			lines = nil
		}
	}
	slices.Sort(missing)
	if len(missing) > 0 {
		out.WriteString("For the skipped rows: `sudo apt-get install --no-install-recommends " + strings.Join(slices.Compact(missing), " ") + "`\n")
	}
	return out.String()
}

// table leaves out the columns that are empty.
func table(lines [][]string) string {
	rendered := slices.Repeat([]string{"|"}, 2+len(lines))
	for column, heading := range headings {
		if !slices.ContainsFunc(lines, func(cells []string) bool { return cells[column] != "" }) {
			continue
		}
		rendered[0] += " " + heading + " |"
		rendered[1] += "---|"
		for i, cells := range lines {
			rendered[2+i] += " " + cells[column] + " |"
		}
	}
	return strings.Join(rendered, "\n") + "\n"
}

func (r result) cells() []string {
	var subject, base, ratio, verdict string
	if r.Vianet != nil {
		subject = rounded(r.Vianet.Median) + " " + r.Unit
	}
	if r.Base != nil {
		base = rounded(r.Base.Median) + " " + r.Unit
	}
	if r.Ratio != nil {
		ratio = rounded(r.Ratio.Median) + "x" + r.Ratio.extent()
	} else if r.Vianet != nil {
		subject += r.Vianet.extent()
	}
	switch {
	case r.Error != "":
		verdict = "failed"
	case r.Met != nil && *r.Met:
		verdict = "yes"
	case r.Met != nil:
		verdict = "**no**"
	case r.Missing != "":
		verdict = "skipped"
	}
	return []string{r.Work, subject, r.BaseName, base, ratio, r.Target, verdict}
}

func (r result) progress() string {
	line := strings.Join(slices.DeleteFunc(r.cells(), func(cell string) bool { return cell == "" }), " | ")
	return strings.TrimSpace(line + "\n  " + r.Error)
}

func (s *spread) extent() string {
	if len(s.Rounds) == 1 {
		return ""
	}
	return fmt.Sprintf(" (%s to %s)", rounded(s.Min), rounded(s.Max))
}

// rounded gives three significant digits, which is more than runs agree on.
func rounded(x float64) string {
	if x == 0 {
		return "0"
	}
	x, _ = strconv.ParseFloat(fmt.Sprintf("%.2e", x), 64) // it was just printed
	return english.Sprintf(fmt.Sprintf("%%.%df", max(0, 2-int(math.Floor(math.Log10(math.Abs(x)))))), x)
}

func plain(x float64) string { return english.Sprint(x) }
