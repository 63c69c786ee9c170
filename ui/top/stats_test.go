package top

import (
	"testing"
	"time"

	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
	"github.com/vianet/vianet/watch"
)

func TestLinkSettingsShowBothDirectionsIfTheyDiffer(t *testing.T) {
	for want, link := range map[string]watch.LinkStatus{
		"-":                {},
		"1gbit 1ms":        {Rate: units.Gbit, Delay: time.Millisecond},
		"50mbit/5mbit 1ms": {Rate: 50 * units.Mbit, Delay: time.Millisecond, Back: &topology.Shaping{Rate: 5 * units.Mbit, Delay: time.Millisecond}},
		"-/1ms":            {Back: &topology.Shaping{Delay: time.Millisecond}},
	} {
		if got := linkSettings(link); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
