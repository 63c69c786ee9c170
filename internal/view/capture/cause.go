package capture

import (
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/trace"
)

var fates = [...]string{
	trace.Delivered: "delivered", trace.Dropped: "dropped", trace.Overflowed: "overflowed",
	trace.Unplanned: "unplanned", trace.Oversized: "oversized", trace.Unroutable: "unroutable",
}

// droppedBy returns the rule that dropped a frame, if one did. A drop is always a frame's last hit.
func droppedBy(f *trace.Frame) string {
	if last := len(f.Hits) - 1; last >= 0 && f.Hits[last].Action == trace.Drop {
		return f.Hits[last].Rule
	}
	return ""
}

func describeHit(hit trace.Hit) string { return string(hit.Action) + " by " + text.Printable(hit.Rule) }

// describeFate says what happened to a frame, unless it was simply delivered.
func describeFate(f *trace.Frame) string {
	var parts []string
	for _, hit := range f.Hits {
		parts = append(parts, describeHit(hit))
	}
	if f.Late {
		parts = append(parts, "late")
	}
	if f.Fate != trace.Delivered && droppedBy(f) == "" {
		parts = append(parts, fates[f.Fate])
	}
	return strings.Join(parts, ", ")
}
