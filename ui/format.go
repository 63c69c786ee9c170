package ui

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/ui/internal/number"
)

// metrics formats each value in the unit that its name ends with.
func metrics(values map[string]float64) (parts []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value, words := values[name], text.Printable(strings.ReplaceAll(name, "_", " "))
		if what, ok := strings.CutSuffix(words, " ns"); ok {
			parts = append(parts, fmt.Sprintf("%s %v", what, number.Rounded(time.Duration(value))))
		} else if name == "bytes_per_second" {
			parts = append(parts, fmt.Sprintf("%.1f MB per second", value/1e6))
		} else if strings.HasSuffix(name, "_per_second") {
			parts = append(parts, fmt.Sprintf("%.0f %s", value, words))
		} else {
			parts = append(parts, words+" "+strconv.FormatFloat(value, 'g', -1, 64))
		}
	}
	return parts
}
