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
	// gains has what each sample added, the latest last.
	gains []float32
}

// gain returns what a counter has added. One that fell, as a replaced rule's does, has started again.
func (t *timeline) gain(before, now uint64) float32 {
	if t.restarted || now < before {
		return float32(now)
	}
	return float32(now - before)
}

// A timeline is the samples that its meters have in common.
type timeline struct {
	// seconds has the length of each sample, the latest last.
	seconds []float32
	// taken counts the samples. A reading that came no later than the last adds to
	// that one's sample, and fresh is then false.
	taken int
	fresh bool
	// restarted is set if the counters have gone back to zero since the last reading.
	restarted bool
}

// advance starts a reading. The first has no length, and only gives the meters their starting points.
func (t *timeline) advance(by time.Duration) {
	if t.fresh = by > 0; t.fresh {
		t.seconds = push(t.seconds, float32(by.Seconds()), history)
		t.taken++
	}
}

// read gives a meter its counter's value, and keeps so many of its samples.
func (t *timeline) read(m *meter, total uint64, keep int) {
	if t.fresh || t.taken > 0 && len(m.gains) == 0 {
		m.gains = push(m.gains, 0, keep)
	}
	if len(m.gains) > 0 {
		m.gains[len(m.gains)-1] += t.gain(m.total, total)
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

// over returns a meter's gain a second, over so many of the latest samples.
func (t *timeline) over(m *meter, samples int) float64 {
	return t.perSecond(sum(last(m.gains, samples)), samples)
}

func (t *timeline) perSecond(gained float64, samples int) float64 {
	if gained == 0 {
		return 0
	}
	return gained / sum(last(t.seconds, samples))
}

func (t *timeline) rate(m *meter) float64 { return t.over(m, window) }

// rates returns the gain a second of some meters together, in each of the last n samples.
func (t *timeline) rates(n int, meters ...*meter) []float64 {
	rates := make([]float64, max(n, 0))
	for _, m := range meters {
		for back := 1; back <= min(n, len(m.gains)); back++ {
			rates[n-back] += float64(m.gains[len(m.gains)-back] / t.seconds[len(t.seconds)-back])
		}
	}
	return rates
}

// peak returns a meter's highest rate of late.
func (t *timeline) peak(m *meter) (peak float64) {
	const lately = 32 // samples, which is about what a table shows
	gains := last(m.gains, lately)
	for i, seconds := range last(t.seconds, len(gains)) {
		peak = max(peak, float64(gains[i]/seconds))
	}
	return peak
}
