package cluster

import (
	"time"

	"github.com/vianet/vianet/watch"
)

// SetSnapshotTimeout sets how long a feed waits for a snapshot.
func SetSnapshotTimeout(feed watch.Feed, timeout time.Duration) { feed.(*liveFeed).timeout = timeout }
