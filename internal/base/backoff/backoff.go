// Package backoff paces the retries of a connection request that met no waiter.
package backoff

import (
	"iter"
	"time"
)

// Tries yields the time that is left for each try, until the timeout has passed.
// Between tries it sleeps: 20 µs at first, then twice as long each time, up to 10 ms.
func Tries(now func() time.Duration, sleep func(time.Duration), timeout time.Duration) iter.Seq[time.Duration] {
	return func(yield func(left time.Duration) bool) {
		deadline, pause := now()+timeout, 20*time.Microsecond
		for left := timeout; left > 0 && yield(left); left = deadline - now() {
			sleep(pause)
			pause = min(2*pause, 10*time.Millisecond)
		}
	}
}
