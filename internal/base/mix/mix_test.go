package mix_test

import (
	"testing"

	"github.com/vianet/vianet/internal/base/mix"
)

// Saved seeds mean the same run only for as long as this holds.
func TestPairIsSplitMix64(t *testing.T) {
	for i, want := range []uint64{0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F} {
		if got := mix.Pair(0, uint64(i)); got != want {
			t.Errorf("output %d is %#x, want %#x", i, got, want)
		}
	}
}
