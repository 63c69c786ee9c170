package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"text/tabwriter"

	"github.com/vianet/vianet/internal/check/allocs"
)

// envGaugeFile is where the supervisor writes its gauge when it gets SIGUSR1.
const envGaugeFile = "VIANET_SOAK_GAUGE"

const (
	// Queues and spare buffers keep the room that their busiest moment needed.
	heapSlack = 512 << 10
	// The runtime keeps threads, stacks and the books of its largest heap.
	residentSlack = 8 << 20
)

// A gauge is what a process holds, once its garbage is gone.
type gauge struct {
	Heap, Resident          int
	Descriptors, Goroutines int
	// Mappings counts those of shared memory and packet rings.
	Mappings int
}

func readGauge() (gauge, error) {
	// The listing comes first, since the collector closes files that were leaked.
	descriptors, listErr := os.ReadDir("/proc/self/fd")
	g := gauge{Heap: allocs.Live(), Descriptors: len(descriptors), Goroutines: runtime.NumGoroutine()}
	debug.FreeOSMemory()
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	g.Mappings = bytes.Count(maps, []byte("/memfd:")) + bytes.Count(maps, []byte("socket:["))
	status, statusErr := os.ReadFile("/proc/self/status")
	_, anonymous, _ := bytes.Cut(status, []byte("RssAnon:"))
	_, err := fmt.Sscan(string(anonymous), &g.Resident)
	g.Resident <<= 10
	return g, errors.Join(listErr, mapsErr, statusErr, err)
}

func gaugeOnSignal(path string) {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			g, err := readGauge()
			encoded, _ := json.Marshal(g) // numbers always can be
			if err = errors.Join(err, os.WriteFile(path, encoded, 0o600)); err != nil {
				panic(err)
			}
		}
	}()
}

// A survey has the gauges of the supervisor, and then of the workers that never crash.
type survey struct {
	names  []string
	gauges []gauge
}

func (r *run) survey(ctx context.Context) (s survey, err error) {
	workers, err := r.tellAll(ctx, measure)
	if err != nil {
		return s, err
	}
	if err := errors.Join(os.RemoveAll(r.gaugeFile()), syscall.Kill(r.cluster.PID(), syscall.SIGUSR1)); err != nil {
		return s, err
	}
	s.names, s.gauges = append([]string{"supervisor"}, r.names[:r.steady]...), append([]gauge{{}}, workers[:r.steady]...)
	return s, await(ctx, func() error {
		encoded, err := os.ReadFile(r.gaugeFile())
		return errors.Join(err, json.Unmarshal(encoded, &s.gauges[0]))
	})
}

// compare prints both surveys, and fails if anything has grown.
func compare(out io.Writer, before, after survey) (grown error) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "WARM -> END\tHEAP KiB\tRESIDENT KiB\tDESCRIPTORS\tMAPPINGS\tGOROUTINES")
	for i, name := range before.names {
		b, a := before.gauges[i], after.gauges[i]
		_, _ = fmt.Fprint(table, name)
		for _, c := range []struct {
			what                 string
			before, after, slack int
		}{
			{"heap", b.Heap >> 10, a.Heap >> 10, heapSlack >> 10},
			{"resident memory", b.Resident >> 10, a.Resident >> 10, residentSlack >> 10},
			{"descriptors", b.Descriptors, a.Descriptors, 0},
			{"mappings", b.Mappings, a.Mappings, 0},
			{"goroutines", b.Goroutines, a.Goroutines, 2}, // a timer may be running
		} {
			_, _ = fmt.Fprintf(table, "\t%d -> %d", c.before, c.after)
			if c.after > c.before+c.slack {
				grown = errors.Join(grown, fmt.Errorf("%s: %s grew from %d to %d, which is more than %d", name, c.what, c.before, c.after, c.slack))
			}
		}
		_, _ = fmt.Fprintln(table)
	}
	return errors.Join(grown, table.Flush())
}
