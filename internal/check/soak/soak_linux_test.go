package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/testenv"
)

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

func TestAShortSoakPasses(t *testing.T) {
	testenv.Live(t)
	var printed strings.Builder
	err := soak(t.Context(), options{length: time.Second, nodes: 4, pace: 10 * time.Millisecond, out: &printed})
	if err != nil || !strings.Contains(printed.String(), "supervisor") {
		t.Errorf("%v\n%s", err, &printed)
	}
}

func TestTheLedgerObjects(t *testing.T) {
	began := time.Now()
	sent := func(peer, broke string) account {
		return account{Role: client, Stream: "s", Peer: peer, Began: began, Posted: 8, Steps: 6, Broke: broke}
	}
	got := func(steps int) account {
		return account{Role: server, Stream: "s", Peer: "a", Began: began, Steps: steps}
	}
	for name, c := range map[string]struct {
		accounts []account
		want     string
	}{
		"whole":          {[]account{sent("b", ""), got(6)}, ""},
		"unacknowledged": {[]account{got(8), sent("b", "")}, ""},
		"crashed":        {[]account{sent("crashed", "reset")}, ""},
		"lost":           {[]account{sent("b", ""), got(5)}, "but 5 arrived"},
		"repeated":       {[]account{got(9), sent("b", "")}, "but 9 arrived"},
		"twice":          {[]account{got(0), got(6)}, "accepted twice"},
		"broken":         {[]account{sent("back before", "reset"), got(6)}, "had not crashed"},
		"unheard":        {[]account{sent("b", "")}, "b knows nothing"},
	} {
		l := newLedger()
		l.backAt["crashed"], l.backAt["back before"] = began.Add(1), began.Add(-1)
		var err error
		for _, a := range c.accounts {
			err = errors.Join(err, l.enter("n", a))
		}
		if err = errors.Join(err, l.balance()); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		if l.checkFlow([]string{"n"}, began) == nil {
			t.Errorf("%s: there was no TCP, and no stall", name)
		}
	}
}

func TestGrowthFails(t *testing.T) {
	of := func(g gauge) survey { return survey{names: []string{"supervisor"}, gauges: []gauge{g}} }
	for _, grown := range []gauge{{Heap: 1 << 20}, {Resident: 9 << 20}, {Descriptors: 1}, {Mappings: 1}, {Goroutines: 3}} {
		if compare(io.Discard, of(gauge{}), of(grown)) == nil || compare(io.Discard, of(grown), of(grown)) != nil {
			t.Errorf("%+v is misjudged", grown)
		}
	}
}
