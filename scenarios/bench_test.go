package scenarios_test

import (
	"testing"

	"github.com/vianet/vianet/scenarios"
)

// BenchmarkSimulator reports the frames delivered in a second of wall time.
func BenchmarkSimulator(b *testing.B) {
	for _, bench := range []struct{ name, file string }{
		{"ring-16", "{nodes: 16, faults: [{loss: 1%}], workload: {name: stream, pattern: ring, count: 500}}"},
		{"ring-1000", "{nodes: 1000, faults: [{loss: 1%}], workload: {name: stream, pattern: ring, count: 16}}"},
		{"pingpong", "{workload: {name: pingpong, count: 100000}}"},
		{"short", "{workload: {name: pingpong, count: 1}}"},
	} {
		b.Run(bench.name, func(b *testing.B) {
			scenario, err := scenarios.Parse(bench.name, []byte(bench.file), scenarios.Overrides{})
			if err != nil {
				b.Fatal(err)
			}
			var frames uint64
			for b.Loop() {
				result, err := scenario.Run(b.Context(), scenarios.Options{})
				if err != nil || !result.OK {
					b.Fatal(err, result)
				}
				frames += result.Cases[0].Frames.Delivered
			}
			b.ReportMetric(float64(frames)/b.Elapsed().Seconds(), "frames/s")
		})
	}
}
