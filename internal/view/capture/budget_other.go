//go:build !linux

package capture

import "time"

// threadTime is not needed where there are no live clusters.
func threadTime() time.Duration { return 0 }
