package main

import (
	"testing"
	"time"
)

func TestEarlyFramesAreErrorsToo(t *testing.T) {
	lateness := make([]time.Duration, 1000)
	for i := range 20 {
		lateness[50*i] = -900 * time.Microsecond
	}
	lateness[1] = 5 * time.Millisecond
	if r := delayErrors(lateness); r["earliest_us"] != -900 || r["error_p99_us"] != 900 || r["error_p50_us"] != 0 {
		t.Error("got", r)
	}
}
