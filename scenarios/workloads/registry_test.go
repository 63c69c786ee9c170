package workloads

import (
	"testing"

	"github.com/vianet/vianet/internal/base/yamldoc"
	"github.com/vianet/vianet/scenarios/internal/optionkeys"
)

// A file's value is read with the type of the first workload that declared its key.
func TestEveryDefaultIsValidAndReadsBackFromAFile(t *testing.T) {
	for _, name := range Names() {
		c := Config{Name: name}.WithDefaults()
		if err := c.Validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for key, want := range c.Options {
			if got, err := optionkeys.Normalize(key, yamldoc.Encode(codec, want)); err != nil || got == nil || got.Text != want {
				t.Errorf("%s: %s: %s came back as %v, %v", name, key, want, got, err)
			}
		}
	}
}

func TestChangingAnOptionLeavesCopiesAlone(t *testing.T) {
	shared := Config{Name: "stream"}.With("count", "5")
	_, _ = shared.With("count", "6"), shared.WithDefaults()
	if len(shared.Options) != 1 || shared.Options["count"] != "5" {
		t.Errorf("the options became %v", shared.Options)
	}
}
