package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

// timeTriggers logs each of the ports, and times how long n2 then goes on refusing connections to it.
// It runs as a scenario's command, where a rule for each port drops its segments from that line on.
func timeTriggers(ports []string) (readings, error) {
	host, err := net.ResolveIPAddr("ip4", "n2")
	if err != nil {
		return nil, err
	}
	var delays []time.Duration
	for _, port := range ports {
		logged := time.Now()
		fmt.Fprintln(os.Stderr, "port", port)
		silent, err := firstUnanswered(net.JoinHostPort(host.String(), port))
		if err != nil {
			return nil, err
		}
		delays = append(delays, silent.Sub(logged))
	}
	slices.Sort(delays)
	return readings{"p50_seconds": delays[len(delays)/2].Seconds()}, nil
}

// firstUnanswered connects to a closed port again and again, and returns when it began the attempt that got no answer.
func firstUnanswered(address string) (time.Time, error) {
	for start := time.Now(); time.Since(start) < 5*time.Second; time.Sleep(50 * time.Microsecond) {
		began := time.Now()
		_, err := net.DialTimeout("tcp", address, 100*time.Millisecond)
		if os.IsTimeout(err) {
			return began, nil
		} else if !errors.Is(err, syscall.ECONNREFUSED) {
			return began, errors.Join(errors.New(address+" did not refuse the connection"), err)
		}
	}
	return time.Time{}, errors.New("no rule cut off " + address)
}
