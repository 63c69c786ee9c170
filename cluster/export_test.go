package cluster

import (
	"time"

	"github.com/vianet/vianet/watch"
)

// SetPatience sets how long a feed waits for a snapshot.
func SetPatience(feed watch.Feed, patience time.Duration) { feed.(*liveFeed).patience = patience }
