// Package awake measures the time during which this process could run. A timeout
// on the ordinary clock also runs out while the process is suspended, as by Ctrl-Z,
// and then blames whatever the process was waiting for.
package awake

import (
	"context"
	"sync"
	"time"
)

const (
	tick = 50 * time.Millisecond
	// leastSuspension is the shortest gap between two ticks that is left out.
	leastSuspension = 5 * tick
)

// A Clock notices a suspension by the ticks that it misses. It is safe for concurrent use.
type Clock struct {
	mu                 sync.Mutex
	ticker             *time.Timer // nil once stopped
	last               time.Time
	elapsed, suspended time.Duration
}

// Start returns a running Clock, which the caller stops.
func Start() *Clock {
	c := &Clock{last: time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ticker = time.AfterFunc(tick, func() { c.Read() })
	return c
}

// Read returns for how long the process has been awake since Start, and for how long suspended.
func (c *Clock) Read() (elapsed, suspended time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ticker != nil {
		now := time.Now()
		if gap := now.Sub(c.last); gap < leastSuspension {
			c.elapsed += gap
		} else {
			c.suspended += gap
		}
		c.last = now
		c.ticker.Reset(tick)
	}
	return c.elapsed, c.suspended
}

// Stop frees the Clock's timer.
func (c *Clock) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ticker != nil {
		c.ticker.Stop()
		c.ticker = nil
	}
}

// WithTimeout is context.WithTimeoutCause on a Clock.
func WithTimeout(parent context.Context, timeout time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	clock := Start()
	go func() {
		defer clock.Stop()
		for elapsed := time.Duration(0); elapsed < timeout; elapsed, _ = clock.Read() {
			select {
			case <-time.After(timeout - elapsed):
			case <-ctx.Done():
				return
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}
