package capture_test

import (
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/view/capture"
)

func TestAConnectionIsShownAsARuleNamesIt(t *testing.T) {
	var lines, objects strings.Builder
	new(recording).simulate(t, repertoireFile, capture.Lines(&lines), 0)
	new(recording).simulate(t, repertoireFile, capture.JSON(&objects), 0)
	for printed, wanted := range map[string][]string{
		lines.String():   {`conn 1 (n2 "%1B[31m%FF<b>" 1) data`, `conn 2 (n1 "grumpy" 1) connect-reject`},
		objects.String(): {`"conn":3,"flow":{"opener":"n1","discriminator":"nobody","conn":1}`},
	} {
		for _, want := range wanted {
			if !strings.Contains(printed, want) {
				t.Errorf("no %s in\n%s", want, printed)
			}
		}
	}
}
