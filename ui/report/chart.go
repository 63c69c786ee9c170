package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/internal/number"
	"github.com/vianet/vianet/units"
)

const (
	// A step of the chart should hold enough frames that it shows a rate, not single arrivals.
	framesPerStep         = 16
	leastSteps, mostSteps = 32, 256

	maxTimedLanes = 8
	maxSpans      = 200 // of one rule
)

// A chart is throughput over time. Its coordinates are percentages, from the
// top left, so that it stretches to any window while its text keeps its size.
type chart struct {
	// Outline is the data of an SVG path.
	Outline      string
	Rates, Times []tick
	// Failed is when the run failed, if it did.
	Failed  *tick
	Lanes   []lane
	Caption string

	end time.Duration
}

type tick struct {
	At    float64
	Label string
}

// A lane is a row of marks below the chart.
type lane struct {
	Name, Class string
	Marks       []mark
}

type mark struct {
	X, Width, Strength float64
	Title              string
}

// newChart returns nil if the timeline has no frames. It modifies the timeline's buckets.
func newChart(t trace.Histogram, run scenarios.CaseResult) *chart {
	if len(t.Buckets) == 0 {
		return nil
	}
	timed := slices.DeleteFunc(slices.Clone(run.Rules), func(s faults.Status) bool {
		return s.Rule.At == 0 && s.Rule.For == 0 || s.Rule.At > run.Elapsed
	})
	// If the run ended in a long idle wait, stop at the last frame, or the traffic would be too narrow to read.
	last := t.Width() * time.Duration(len(t.Buckets))
	cut := last < run.Elapsed/2 && !slices.ContainsFunc(timed, func(s faults.Status) bool { return s.Rule.At >= last })
	if !cut {
		t.At(run.Elapsed)
	}
	for len(t.Buckets) > mostSteps || len(t.Buckets) > leastSteps && sparse(t.Buckets) {
		t.Widen()
	}
	c := &chart{end: t.Width() * time.Duration(len(t.Buckets))}
	c.plot(&t)
	for at, step := time.Duration(0), time.Duration(max(niceStep(float64(c.end), 6), 1)); at <= c.end; at += step {
		c.Times = append(c.Times, tick{c.x(at), clock(at)})
	}
	if run.Failure != nil {
		c.Failed = &tick{c.x(run.Elapsed), fmt.Sprintf("%s at %s", run.Failure.Kind, clock(run.Elapsed))}
		if cut {
			c.Failed.Label += " →"
		}
	}
	if cut {
		c.Caption += " The chart stops at the last frame; the run ended at " + clock(run.Elapsed) + "."
	}
	c.addFrames(&t, "lost", "lost", func(b trace.Bucket) uint64 { return b.Lost })
	c.addFrames(&t, "affected", "held, reordered, copied or corrupted", func(b trace.Bucket) uint64 { return b.Disturbed })
	for _, s := range timed[:min(len(timed), maxTimedLanes)] {
		c.Lanes = append(c.Lanes, c.spans(s))
	}
	if more := len(timed) - maxTimedLanes; more > 0 {
		c.Caption += " Not shown: " + number.Of(more, "more timed rule") + "."
	}
	return c
}

// sparse reports whether the buckets that have any frames average fewer than framesPerStep.
func sparse(buckets []trace.Bucket) bool {
	var frames, used uint64
	for _, b := range buckets {
		frames, used = frames+b.Frames, used+min(b.Frames, 1)
	}
	return frames < used*framesPerStep
}

func (c *chart) x(at time.Duration) float64 { return 100 * float64(min(at, c.end)) / float64(c.end) }

func (c *chart) plot(t *trace.Histogram) {
	var most, total uint64
	for _, b := range t.Buckets {
		most, total = max(most, b.Bytes), total+b.Bytes
	}
	rate := func(bytes uint64) float64 { return 8 * float64(bytes) / t.Width().Seconds() }
	step := max(niceStep(rate(most), 4), 1)
	steps := max(math.Ceil(rate(most)/step), 1)
	for i := range int(steps) + 1 {
		c.Rates = append(c.Rates, tick{100 - 100*float64(i)/steps, speed(float64(i) * step)})
	}
	var outline strings.Builder
	outline.WriteString("M0 100")
	for i, b := range t.Buckets {
		fmt.Fprintf(&outline, "V%sH%.2f", px(100-100*rate(b.Bytes)/(steps*step)), c.x(time.Duration(i+1)*t.Width()))
	}
	c.Outline = outline.String() + "V100"
	c.Caption = fmt.Sprintf("Ethernet frames delivered to all nodes, in steps of %s. Mean %s, peak %s.",
		clock(t.Width()), speed(rate(total)/float64(len(t.Buckets))), speed(rate(most)))
}

// addFrames adds a lane for the frames that something happened to, if there are any.
func (c *chart) addFrames(t *trace.Histogram, class, what string, of func(trace.Bucket) uint64) {
	var most, total uint64
	for _, b := range t.Buckets {
		most, total = max(most, of(b)), total+of(b)
	}
	if total == 0 {
		return
	}
	l := lane{Name: number.Of(total, "frame") + " " + what, Class: class}
	for i, b := range t.Buckets {
		if n, at := of(b), time.Duration(i)*t.Width(); n > 0 {
			l.Marks = append(l.Marks, mark{c.x(at), c.x(t.Width()), 0.3 + 0.7*float64(n)/float64(most), number.Grouped(n) + " from " + clock(at)})
		}
	}
	c.Lanes = append(c.Lanes, l)
}

// spans returns the lane of a timed rule.
func (c *chart) spans(s faults.Status) lane {
	l, r := lane{Name: "rule " + prose(s.Name), Class: "timed"}, s.Rule
	add := func(from, length time.Duration, strength float64) {
		l.Marks = append(l.Marks, mark{c.x(from), c.x(min(length, c.end-from)), strength, "from " + clock(from)})
	}
	switch {
	case r.For == 0:
		add(r.At, c.end, 1)
	case r.Period == 0:
		add(r.At, r.For, 1)
	case (c.end-r.At)/r.Period >= maxSpans: // too fine to draw
		l.Name += fmt.Sprintf(", for %s of every %s", clock(r.For), clock(r.Period))
		add(r.At, c.end, 0.5)
	default:
		for i := range (c.end-r.At-1)/r.Period + 1 {
			add(r.At+i*r.Period, r.For, 1)
		}
	}
	return l
}

// niceStep returns 1, 2 or 5 times a power of ten, which covers span in at most the given number of steps.
func niceStep(span, steps float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(span/steps)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*steps >= span {
			return factor * power
		}
	}
	return 10 * power
}

func clock(d time.Duration) string { return number.Rounded(d).String() }

func speed(bitsPerSecond float64) string {
	return number.Rounded(units.Rate(bitsPerSecond)).String() + "/s"
}
