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

// envUsageFile is where the supervisor writes its usage when it gets SIGUSR1.
const envUsageFile = "VIANET_SOAK_USAGE"

const (
	// Queues and spare buffers keep the room that their busiest moment needed.
	heapSlack = 512 << 10
	// The runtime keeps threads, stacks and the metadata of its largest heap.
	residentSlack = 8 << 20
)

// A usage is the resources that a process holds after a garbage collection.
type usage struct {
	Heap, Resident          int
	Descriptors, Goroutines int
	// Mappings counts those of shared memory and packet rings.
	Mappings int
}

func readUsage() (usage, error) {
	// The listing comes first, since the collector closes files that were leaked.
	descriptors, listErr := os.ReadDir("/proc/self/fd")
	g := usage{Heap: allocs.Live(), Descriptors: len(descriptors), Goroutines: runtime.NumGoroutine()}
	debug.FreeOSMemory()
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	g.Mappings = bytes.Count(maps, []byte("/memfd:")) + bytes.Count(maps, []byte("socket:["))
	status, statusErr := os.ReadFile("/proc/self/status")
	_, anonymous, _ := bytes.Cut(status, []byte("RssAnon:"))
	_, err := fmt.Sscan(string(anonymous), &g.Resident)
	g.Resident <<= 10
	return g, errors.Join(listErr, mapsErr, statusErr, err)
}

func writeUsageOnSignal(path string) {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			g, err := readUsage()
			encoded, _ := json.Marshal(g) // numbers always can be
			if err = errors.Join(err, os.WriteFile(path, encoded, 0o600)); err != nil {
				panic(err)
			}
		}
	}()
}

// A measurement has the usages of the supervisor, and then of the workers that never crash.
type measurement struct {
	names  []string
	usages []usage
}

func (r *run) measureAll(ctx context.Context) (s measurement, err error) {
	workers, err := r.commandAll(ctx, measure)
	if err != nil {
		return s, err
	}
	if err := errors.Join(os.RemoveAll(r.usageFile()), syscall.Kill(r.cluster.PID(), syscall.SIGUSR1)); err != nil {
		return s, err
	}
	s.names, s.usages = append([]string{"supervisor"}, r.names[:r.stable]...), append([]usage{{}}, workers[:r.stable]...)
	return s, await(ctx, func() error {
		encoded, err := os.ReadFile(r.usageFile())
		return errors.Join(err, json.Unmarshal(encoded, &s.usages[0]))
	})
}

// compare prints both measurements, and fails if anything has grown.
func compare(out io.Writer, before, after measurement) (grown error) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "WARM -> END\tHEAP KiB\tRESIDENT KiB\tDESCRIPTORS\tMAPPINGS\tGOROUTINES")
	for i, name := range before.names {
		b, a := before.usages[i], after.usages[i]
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
