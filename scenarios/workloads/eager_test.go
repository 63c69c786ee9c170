package workloads

import (
	"fmt"
	"testing"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sim"
	"github.com/vianet/vianet/topology"
)

func simulateRanks(t *testing.T, nodes int, seed uint64, c Config) node.Report {
	t.Helper()
	program, err := c.Program()
	if err != nil {
		t.Fatal(err)
	}
	result, err := sim.Run(sim.Config{Topology: topology.Config{Nodes: topology.Numbered(nodes)}, Seed: seed}, program)
	if err != nil {
		t.Fatal(err)
	}
	return result.Report
}

// The first write into a slot puts its header on the data of the slot's first message.
func TestTheUnknownTypeIsAByteOfAnEarlierMessage(t *testing.T) {
	const headerSize = 9
	end := wholeWords(headerSize+longestEager) + 2*wordSize
	place := writeStart(end, headerSize+len(eagerMessage(0, ringSlots))) + wordSize - headerSize
	for seed := range uint64(5) {
		failure := simulateRanks(t, 4, seed, Config{Name: "eager-ring", Options: map[string]string{"variant": "flags", "placement": "out-of-order"}}).Failure
		if failure == nil {
			t.Fatal("the job passed")
		}
		var rank, peer int
		var read byte
		if _, err := fmt.Sscanf(failure.Detail, "msg: rank %d read a header of unknown type %d from rank %d", &rank, &read, &peer); err != nil {
			t.Fatal(failure)
		}
		if old := eagerMessage(peer, 0)[place]; read != old || rank/4 == peer/4 {
			t.Errorf("%v; want the old byte %d, from another node", failure, old)
		}
	}
}

func TestAllreduceTimesItsCalls(t *testing.T) {
	short := simulateRanks(t, 3, 1, Config{Name: "allreduce", Options: map[string]string{"ranks": "2", "count": "3"}})
	long := simulateRanks(t, 3, 1, Config{Name: "allreduce", Options: map[string]string{"ranks": "2", "count": "3", "size": "64KiB"}})
	if short.Failure != nil || long.Failure != nil {
		t.Fatal(short.Failure, long.Failure)
	}
	if a, b := short.Metrics["latency_p50_ns"], long.Metrics["latency_p50_ns"]; a <= 0 || b <= a {
		t.Errorf("8 bytes took %v ns, and 64 KiB %v ns", a, b)
	}
}

func TestRanksAndSizesAreBounded(t *testing.T) {
	for _, c := range []Config{
		{Name: "eager-ring", Options: map[string]string{"ranks": "256"}},
		{Name: "allreduce", Options: map[string]string{"ranks": "256"}},
		{Name: "allreduce", Options: map[string]string{"size": "12"}},
		{Name: "allreduce", Options: map[string]string{"ranks": "17", "size": "16MiB"}},
	} {
		if c.Validate() == nil {
			t.Errorf("%+v is valid", c)
		}
	}
}
