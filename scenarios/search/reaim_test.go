package search_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/scenarios/search"
	"github.com/vianet/vianet/via"
)

// A datagramLink carries numbers over an unreliable VI.
type datagramLink struct {
	vi     *via.VI
	send   via.Descriptor
	memory []byte
	region *via.Region
}

func openLink(n *node.Node) *datagramLink {
	const receives = 16
	nic := must.Get(n.OpenNIC(via.Config{}))
	l := &datagramLink{vi: must.Get(nic.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil)), memory: make([]byte, 4*(receives+1))}
	l.region = must.Get(nic.Register(l.memory, via.MemAttributes{}))
	for i := 1; i <= receives; i++ {
		must.Do(l.vi.PostRecv(&via.Descriptor{Segments: []via.Segment{l.region.Segment(4*i, 4)}}))
	}
	must.Do(l.vi.ConnectPeer("", via.Address{Host: n.Hosts()[1-n.Index()].Addr}, time.Minute))
	must.Get(l.vi.PeerWait())
	return l
}

func (l *datagramLink) put(number uint32) error {
	binary.BigEndian.PutUint32(l.memory, number)
	l.send = via.Descriptor{Segments: []via.Segment{l.region.Segment(0, 4)}}
	if err := l.vi.PostSend(&l.send); err != nil {
		return err
	}
	_, err := l.vi.SendWait(via.Forever)
	return err
}

func (l *datagramLink) get(timeout time.Duration) (number uint32, err error) {
	d, err := l.vi.RecvWait(timeout)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint32(l.memory[d.Segments[0].Offset:]), l.vi.PostRecv(d)
}

// stopAndWait sends 300 numbers, and repeats each after 50 ms until it is echoed.
// It fails if it had to repeat all of the given ones.
func stopAndWait(fatal ...uint32) node.Program {
	return func(n *node.Node) error {
		l := openLink(n)
		for n.Index() == 1 {
			number, err := l.get(20 * time.Second)
			if err != nil || l.put(number) != nil {
				return nil //nolint:nilerr // the sender has gone
			}
		}
		var repeated []uint32
		for number := uint32(1); number <= 300; {
			must.Do(l.put(number))
			echo, err := l.get(50 * time.Millisecond)
			for err == nil && echo != number {
				echo, err = l.get(50 * time.Millisecond)
			}
			if err == nil {
				number++
			} else if repeated = append(repeated, number); len(repeated) > 1000 {
				return nil // the echo has gone, which is not the bug
			}
		}
		if !slices.ContainsFunc(fatal, func(number uint32) bool { return !slices.Contains(repeated, number) }) {
			return node.Failf(node.WrongData, "a retry went wrong")
		}
		return nil
	}
}

func TestHuntsOfAStopAndWaitProtocolEndAtTheTrueMinimum(t *testing.T) {
	starts := 2
	if testenv.Thorough() {
		starts = 20
	}
	for _, fatal := range [][]uint32{{250}, {20, 250}} {
		var slowest time.Duration
		for start := range starts {
			began := time.Now()
			options := search.Options{Run: scenarios.Options{Program: stopAndWait(fatal...)}}
			result := must.Get(search.Hunt(t.Context(), caseOf(fmt.Sprint("seed: ", 1+1000*start)), options))
			slowest = max(slowest, time.Since(began))
			if !result.Found {
				t.Fatalf("retries of %v, from seed %d: nothing was found", fatal, 1+1000*start)
			} else if result.Faults != len(fatal) {
				t.Errorf("retries of %v, from seed %d:\n%s", fatal, 1+1000*start, result.Case.YAML())
			}
			options.Run.Replay = true
			if again := must.Get(caseOf(string(result.Case.YAML())).Run(t.Context(), options.Run)); !again.OK {
				t.Errorf("its file does not replay:\n%s", result.Case.YAML())
			}
		}
		t.Logf("retries of %v: the slowest of %d hunts took %v", fatal, starts, slowest)
	}
}

func TestAnInterruptedShrinkShowsTheFaultsOfItsFile(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	options := search.Options{Run: scenarios.Options{Program: stopAndWait(250)}, Progress: func(p search.Progress) {
		if p.Stage == search.Shrinking && p.Done >= 6 {
			interrupt()
		}
	}}
	result := must.Get(search.Shrink(ctx, caseOf("faults: [{match: {type: data, every: 2}, from: n1, drop: true}]"), options))
	var shown []faults.Rule
	for _, status := range result.Run.Rules {
		shown = append(shown, status.Rule)
	}
	if result.Minimal || result.Faults >= result.Recorded || !reflect.DeepEqual(shown, result.Case.Faults) {
		t.Errorf("%d of %d faults are left; it shows %v for\n%s", result.Faults, result.Recorded, shown, result.Case.YAML())
	}
}
