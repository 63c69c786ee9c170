package workloads

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// precision is how many leading bits of a time are kept: an error below 0.1%.
const precision = 11

// histogram summarises any number of times in bounded memory.
type histogram struct {
	counts map[time.Duration]int
	count  int
	sum    time.Duration
}

func (h *histogram) add(d time.Duration) {
	if h.counts == nil {
		h.counts = map[time.Duration]int{}
	}
	dropped := max(bits.Len64(uint64(d))-precision, 0)
	h.counts[d>>dropped<<dropped]++
	h.count++
	h.sum += d
}

func (h *histogram) mean() time.Duration { return h.sum / time.Duration(h.count) }

// percentile returns the smallest time that percent% of the samples do not exceed.
func (h *histogram) percentile(percent int) (d time.Duration) {
	within := 0
	for _, d = range slices.Sorted(maps.Keys(h.counts)) {
		within += h.counts[d]
		if within*100 >= h.count*percent {
			break
		}
	}
	return d
}

// latencies reports one-way latency, given times that each span trips one-way trips.
func (r *run) latencies(times *histogram, trips float64) {
	r.node.Metric("latency_p50_ns", float64(times.percentile(50))/trips)
	r.node.Metric("latency_p99_ns", float64(times.percentile(99))/trips)
	r.node.Metric("latency_mean_ns", float64(times.mean())/trips)
}
