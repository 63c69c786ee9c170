package capture_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/watch"
)

// BenchmarkViewers reports the share of its rate that a live stream keeps under
// each kind of viewer. The kinds take turns, so that they meet the same noise.
func BenchmarkViewers(b *testing.B) {
	testenv.Live(b)
	path := filepath.Join(b.TempDir(), "frames.pcapng")
	kinds := []string{"none", "watch", "skipping", "lossless"}
	watchers := map[string][]scenarios.Watcher{"watch": {glance}, "skipping": {toFile(path, false)}, "lossless": {toFile(path, true)}}
	for nic, count := range map[string]string{"veth": "5000", "emu": "20000"} {
		b.Run(nic, func(b *testing.B) {
			file := "{nic: " + nic + ", workload: {name: stream, size: 64KiB, count: " + count + "}}"
			scenario := must.Get(scenarios.Parse("stream.yaml", []byte(file), scenarios.Overrides{}))
			rates := map[string][]float64{}
			for b.Loop() {
				for _, kind := range kinds {
					result := must.Get(scenario.Run(b.Context(), scenarios.Options{Live: true, Watchers: watchers[kind]}))
					rates[kind] = append(rates[kind], result.Cases[0].Metrics["bytes_per_second"])
				}
			}
			median := func(kind string) float64 { return slices.Sorted(slices.Values(rates[kind]))[len(rates[kind])/2] }
			b.ReportMetric(median("none")/1e6, "MB/s")
			for _, kind := range kinds[1:] {
				b.ReportMetric(100*median(kind)/median("none"), "%"+kind)
			}
		})
	}
}

func toFile(path string, lossless bool) scenarios.Watcher {
	return func(_ scenarios.Case, network watch.Network) (func() error, error) {
		file := must.Get(os.Create(path))
		running, err := capture.Start(network, capture.Pcapng(file), capture.Options{Lossless: lossless})
		return func() error {
			_, err := running.Stop()
			return cmp.Or(err, file.Close(), os.Remove(path))
		}, err
	}
}

// glance watches as a terminal UI would.
func glance(_ scenarios.Case, network watch.Network) (func() error, error) {
	feed := must.Get(network.Watch(watch.Options{Most: 2000, Snapshots: true}))
	go func() {
		for err := error(nil); err == nil; {
			_, err = feed.Read()
		}
	}()
	go func() {
		for _, err := feed.Snapshot(); err == nil; _, err = feed.Snapshot() {
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return feed.Close, nil
}
