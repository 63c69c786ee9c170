package top

import "time"

const (
	// history is how many samples a chart can show, and briefHistory how many are kept of each connection.
	history      = 240
	briefHistory = 80
	// window is how many samples make a rate: enough to steady it, and few enough to follow a change.
	window = 4
)

// A meter follows a counter from sample to sample.
type meter struct {
	total uint64
	// deltas has what each sample added, the latest last.
	deltas []float32
}

// delta returns what a counter has added. One that fell, as a replaced rule's does, has started again.
func (t *timeline) delta(before, now uint64) float32 {
	if t.restarted || now < before {
		return float32(now)
	}
	return float32(now - before)
}

// A timeline holds the times of the samples, which all meters share.
type timeline struct {
	// seconds has the length of each sample, the latest last.
	seconds []float32
	// taken counts the samples. fresh is whether the latest reading started a new one.
	// If the clock has not advanced, as in a paused simulation, a reading adds to the last sample.
	taken int
	fresh bool
	// restarted is set if the counters have gone back to zero since the last reading.
	restarted bool
}

// advance starts a reading. The first has no length, and only gives the meters their starting points.
func (t *timeline) advance(by time.Duration) {
	t.fresh = by > 0
	if t.fresh {
		t.seconds = push(t.seconds, float32(by.Seconds()), history)
		t.taken++
	}
}

// read records a counter's value in its meter, which keeps at most keep samples.
func (t *timeline) read(m *meter, total uint64, keep int) {
	if t.fresh || t.taken > 0 && len(m.deltas) == 0 {
		m.deltas = push(m.deltas, 0, keep)
	}
	if len(m.deltas) > 0 {
		m.deltas[len(m.deltas)-1] += t.delta(m.total, total)
	}
	m.total = total
}

func push(values []float32, value float32, keep int) []float32 {
	if len(values) >= keep {
		values = values[:copy(values, values[1:])]
	}
	return append(values, value)
}

func last[T any](values []T, n int) []T { return values[max(len(values)-n, 0):] }

func sum(values []float32) (total float64) {
	for _, value := range values {
		total += float64(value)
	}
	return total
}

// over returns a meter's mean rate a second over the latest samples.
func (t *timeline) over(m *meter, samples int) float64 {
	return t.perSecond(sum(last(m.deltas, samples)), samples)
}

func (t *timeline) perSecond(total float64, samples int) float64 {
	if total == 0 {
		return 0
	}
	return total / sum(last(t.seconds, samples))
}

func (t *timeline) rate(m *meter) float64 { return t.over(m, window) }

// rates returns the summed rate of some meters, in each of the last n samples.
func (t *timeline) rates(n int, meters ...*meter) []float64 {
	rates := make([]float64, max(n, 0))
	for _, m := range meters {
		for back := 1; back <= min(n, len(m.deltas)); back++ {
			rates[n-back] += float64(m.deltas[len(m.deltas)-back] / t.seconds[len(t.seconds)-back])
		}
	}
	return rates
}

// peak returns a meter's highest recent rate.
func (t *timeline) peak(m *meter) (peak float64) {
	const lately = 32 // samples, which is about what a table shows
	deltas := last(m.deltas, lately)
	for i, seconds := range last(t.seconds, len(deltas)) {
		peak = max(peak, float64(deltas[i]/seconds))
	}
	return peak
}
