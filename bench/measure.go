package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

const (
	defaultRounds = 5
	// Calibration multiplies a count by at most mostGrowth in each step, and takes at most so many steps.
	mostGrowth  = 50
	calibration = 4
)

// measureAll measures the rows in order, until the context ends.
func (l *lab) measureAll(ctx context.Context, rows []row) (results []result) {
	for _, group := range groups(rows) {
		measured := l.measureGroup(ctx, group)
		if ctx.Err() != nil {
			break
		}
		for _, r := range measured {
			l.logf("%s", r.progress())
		}
		results = append(results, measured...)
	}
	return results
}

// groups splits rows into runs of neighbours that have a script in common, and so can share its measurements.
func groups(rows []row) (all [][]row) {
	for i, r := range rows {
		if i == 0 || r.subject.script != rows[i-1].subject.script && (r.base.script == "" || r.base.script != rows[i-1].base.script) {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], r)
	}
	return all
}

// A series is the runs of one probe.
type series struct {
	probe
	runs []readings
	err  error
}

func (l *lab) measureGroup(ctx context.Context, rows []row) (results []result) {
	var turns []*series
	seriesOf := func(f figure) *series {
		i := slices.IndexFunc(turns, func(s *series) bool { return s.script == f.script && s.binary == f.binary })
		if i >= 0 {
			return turns[i]
		}
		s := &series{probe: f.probe}
		if f.script != "" {
			s.err = l.prepare(ctx, f.probe)
			turns = append(turns, s)
		}
		return s
	}
	var sides [][2]*series
	for _, r := range rows {
		sides = append(sides, [2]*series{seriesOf(r.subject), seriesOf(r.base)})
	}
	for range cmp.Or(l.rounds, rows[0].rounds, defaultRounds) {
		for _, s := range turns {
			if s.err == nil {
				s.err = s.extend(l.span.Seconds(), func(count int) (readings, error) { return l.run(ctx, s.probe, count) })
			}
		}
		slices.Reverse(turns) // so that a drift in the machine's speed favours neither side
	}
	for i, r := range rows {
		subject, subjectErr := sides[i][0].figures(r.subject.value)
		base, baseErr := sides[i][1].figures(r.base.value)
		results = append(results, r.judge(subject, base, subjectErr, baseErr))
	}
	return results
}

// extend adds a run. Before the first, it looks for a count that fills the span.
func (s *series) extend(span float64, run func(count int) (readings, error)) error {
	for step := 0; ; step++ {
		r, err := run(s.count)
		if err != nil {
			return err
		}
		if s.count == 0 || len(s.runs) > 0 || step == calibration || !(s.seconds(r) < 0.7*span) {
			s.runs = append(s.runs, r)
			return nil
		}
		s.count = int(math.Ceil(float64(s.count) * min(span/s.seconds(r), mostGrowth)))
	}
}

// figures returns the figure of each round.
func (s *series) figures(value formula) (figures []float64, err error) {
	if s.err != nil {
		return nil, s.err
	}
	for _, r := range s.runs {
		figure := value(r)
		if math.IsNaN(figure) || math.IsInf(figure, 0) {
			return nil, fmt.Errorf("the output lacks the figure: %v", r)
		}
		figures = append(figures, figure)
	}
	return figures, nil
}
