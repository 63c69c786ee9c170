package control

import (
	"slices"
	"testing"
)

func TestAClusterThatOneListingSkipsIsFound(t *testing.T) {
	t.Setenv(EnvCluster, "")
	for skipping := range 2 {
		reads := 0
		names, err := namesIn(func() ([]byte, error) {
			listing := "0: 2 0 10000 1 1 7 " + NameSocket("b") + "\n"
			if reads++; reads-1 != skipping {
				listing += "0: 2 0 10000 1 1 8 " + NameSocket("a") + "\n"
			}
			return []byte(listing), nil
		})
		if err != nil || !slices.Equal(names, []string{"a", "b"}) {
			t.Errorf("with a gap in listing %d: %q, %v", skipping, names, err)
		}
	}
}
