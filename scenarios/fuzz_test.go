package scenarios_test

import (
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/scenarios"
)

// FuzzParse checks that any file and flag either load as a scenario that can be
// written back, or get a printable message with a place and a hint.
func FuzzParse(f *testing.F) {
	for _, name := range scenarios.Gallery() {
		source, _ := scenarios.Source(name)
		f.Add(source, "faults.lossy.loss=2%")
	}
	f.Add([]byte(cleanFile), "nodes.a.rx_ring={frames: 1, interval: 1ms}")
	f.Add([]byte(mixedCases), "faults[1]=null")
	for _, m := range mistakes {
		if len(m.source) < 200 {
			f.Add([]byte(m.source), "")
		}
	}
	f.Fuzz(func(t *testing.T, source []byte, setting string) {
		var flags scenarios.Overrides
		if setting != "" {
			flags = set(setting)
		}
		scenario, err := scenarios.Parse("my", source, flags)
		if err == nil {
			checkWrittenForms(t, scenario)
			return
		}
		message, hint, _ := strings.Cut(err.Error(), "\n  hint: ")
		placed := strings.HasPrefix(message, "my:") || strings.HasPrefix(message, "--set ")
		if !placed || hint == "" || text.Printable(message+hint) != message+hint {
			t.Errorf("got %q", err)
		}
	})
}
