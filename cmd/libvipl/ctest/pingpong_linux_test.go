package ctest

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// goPingPong is the name under which the test binary is examples/c/pingpong.c in
// Go, with the same calls in the same order. Its arguments are -n TRIPS [SERVER].
const goPingPong = "go-pingpong"

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

type player struct {
	*via.VI
	send *via.Descriptor
}

func pingPongMain() {
	n := must(node.OpenNIC(via.Config{Log: func(string) {}}))
	slot := func() *via.Descriptor {
		return &via.Descriptor{Segments: []via.Segment{must(n.Register(make([]byte, 64), via.MemAttributes{})).Segment(0, 64)}}
	}
	p := player{must(n.NewVI(via.VIAttributes{Reliability: via.ReliableDelivery}, nil, nil)), slot()}
	check(p.PostRecv(slot()))
	check(p.PostRecv(slot()))
	if trips := must(strconv.Atoi(os.Args[2])); len(os.Args) > 3 {
		server := must(must(n.OpenNames()).Lookup(os.Args[3]))[0]
		must(p.Connect("", via.Address{Host: server, Discriminator: "pingpong"}, via.Forever))
		p.ping(trips)
	} else {
		check(must(n.ConnectWait("pingpong", via.Forever)).Accept(p.VI))
		p.pong(trips)
	}
	check(n.Close())
}

func (p player) sendNumber(trip int) {
	binary.NativeEndian.PutUint32(p.send.Segments[0].Region.Bytes(), uint32(trip))
	check(p.PostSend(p.send))
}

func (p player) checkNumber(d *via.Descriptor, trip int) {
	if binary.NativeEndian.Uint32(d.Segments[0].Region.Bytes()) != uint32(trip) {
		log.Fatalf("the message of round trip %d is damaged", trip)
	}
	check(p.PostRecv(d))
}

func (p player) ping(trips int) {
	times := make([]time.Duration, trips)
	for trip := range trips {
		start := time.Now()
		p.sendNumber(trip)
		d := must(p.RecvWait(via.Forever))
		times[trip] = time.Since(start)
		p.checkNumber(d, trip)
		must(p.SendWait(via.Forever))
	}
	fmt.Printf("%d ns one way\n", median(times)/2)
}

func (p player) pong(trips int) {
	for trip := range trips {
		d := must(p.RecvWait(via.Forever))
		if trip > 0 {
			must(p.SendWait(via.Forever))
		}
		p.sendNumber(trip)
		p.checkNumber(d, trip)
	}
	must(p.SendWait(via.Forever))
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// latency runs a ping-pong between two programs.
func latency(t testing.TB, c *cluster.Cluster, client, server string, trips int) (oneWay time.Duration) {
	printed := inNodes(t, c, []string{client, "-n", fmt.Sprint(trips), "n2"}, []string{server, "-n", fmt.Sprint(trips)})
	_, err := fmt.Sscanf(printed, "%d ns one way", &oneWay)
	testenv.Must(t, err)
	return oneWay
}

func TestCAndGoTalkToEachOther(t *testing.T) {
	inC, c := program(t, "pingpong"), twoNodes(t, kinds[0])
	latency(t, c, inC, goPingPong, 20)
	latency(t, c, goPingPong, inC, 20)
}

// BenchmarkPingPong takes turns between C and Go on one cluster, and reports the
// medians of their one-way latencies.
func BenchmarkPingPong(b *testing.B) {
	const trips = 10_000
	for _, kind := range kinds {
		b.Run(fmt.Sprint(kind), func(b *testing.B) {
			inC, c := program(b, "pingpong"), twoNodes(b, kind)
			var cTimes, goTimes []time.Duration
			for b.Loop() {
				cTimes = append(cTimes, latency(b, c, inC, inC, trips))
				goTimes = append(goTimes, latency(b, c, goPingPong, goPingPong, trips))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(median(cTimes)), "C-ns")
			b.ReportMetric(float64(median(goTimes)), "Go-ns")
			b.ReportMetric(float64(median(cTimes))/float64(median(goTimes)), "C/Go")
		})
	}
}
