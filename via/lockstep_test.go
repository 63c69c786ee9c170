package via_test

import (
	"errors"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/via"
)

// A rule that drops every second frame can let each retry through and drop each
// answer. Losing the first few frames as well makes it start on either of the two.
func TestRetriesDoNotStayInStepWithPeriodicLoss(t *testing.T) {
	for name, test := range map[string]func(w *world, client, server *end){
		"the client sends": func(w *world, client, server *end) {
			w.connect(client, server)
			for range 5 {
				transfer(client, server, 100)
			}
		},
		"the server sends": func(w *world, client, server *end) {
			w.connect(client, server)
			transfer(server, client, 100, 5000)
		},
		"nobody sends": func(w *world, client, server *end) {
			w.connect(client, server)
			w.Sleep(30 * time.Second)
			want("the state", client.state(), via.Connected)
		},
		"nobody waits": func(_ *world, client, server *end) {
			want("no match", errors.Is(errOf(client.Connect("", server.address("test"), 10*time.Second)), via.ErrNoMatch), true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			for lost := range 4 {
				rules := []faults.Rule{{Match: faults.Match{Every: 2}, Drop: true}}
				if lost > 0 {
					rules = append(rules, faults.Rule{Match: faults.Match{Type: faults.ConnectRequest}, Count: lost, Drop: true})
				}
				requireFired(t, simulate(t, withRules(rules...), func(w *world) {
					test(w, w.open(0, via.ReliableReception, via.Config{}), w.open(1, via.ReliableReception, via.Config{}))
				}))
			}
		})
	}
}

func TestProbesDoNotStayInStepWithPeriodicLoss(t *testing.T) {
	simulate(t, withRules(faults.Rule{At: time.Millisecond, Match: faults.Match{Every: 2}, Drop: true}), func(w *world) {
		client, server := w.pair(via.ReliableReception, via.Config{})
		w.Sleep(2 * time.Millisecond)
		for range 5 {
			transfer(client, server, 100)
		}
	})
}
