package via_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vianet/vianet/via"
)

// sendAndDisconnect leaves the server with messages that it has not dequeued, and no connection.
func sendAndDisconnect(client, server *end, count int) {
	for range count {
		check(server.PostRecv(server.over(nil)))
		check(client.PostSend(client.over(nil)))
		must(client.SendWait(via.Forever))
	}
	check(client.Disconnect())
}

func TestLastMessagesComeBeforeConnectionLost(t *testing.T) {
	simulate(t, withRules(), func(w *world) {
		client, server := w.pair(via.ReliableDelivery, via.Config{})
		sendAndDisconnect(client, server, 3)
		for range 3 {
			w.Sleep(600 * time.Millisecond)
			want("errors before a message", len(server.errors), 0)
			must(server.RecvWait(via.Forever))
		}
		w.Sleep(time.Millisecond)
		want("errors after the messages", len(server.errors), 1)
	})
}

func TestLastNotifyHandlersComeBeforeConnectionLost(t *testing.T) {
	simulate(t, withRules(), func(w *world) {
		client, server := w.pair(via.ReliableDelivery, via.Config{})
		sendAndDisconnect(client, server, 3)
		w.Sleep(time.Millisecond)
		handled := 0
		var handler func(*via.Descriptor)
		handler = func(*via.Descriptor) {
			want("errors before a message", len(server.errors), 0)
			if handled++; handled < 3 {
				check(server.RecvNotify(handler))
			}
		}
		check(server.RecvNotify(handler))
		w.Sleep(time.Millisecond)
		want("messages", handled, 3)
		want("errors after the messages", len(server.errors), 1)
	})
}

func TestConnectionLostComesThoughMessagesAreLeft(t *testing.T) {
	for name, next := range map[string]func(*world, *end){
		"the program waits":       func(w *world, _ *end) { w.Sleep(time.Second) },
		"the program disconnects": func(_ *world, e *end) { check(e.Disconnect()) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, withRules(), func(w *world) {
				client, server := w.pair(via.ReliableDelivery, via.Config{})
				sendAndDisconnect(client, server, 1)
				w.Sleep(time.Millisecond)
				next(w, server)
				w.Sleep(time.Millisecond)
				want("errors", len(server.errors), 1)
			})
		})
	}
}

func TestOnlyADisorderlyEndIsLogged(t *testing.T) {
	var logged strings.Builder
	config := withRules()
	config.Log = func(_ string, _ time.Duration, line string) { logged.WriteString(line) }
	simulate(t, config, func(w *world) {
		client, server := w.pair(via.ReliableDelivery, via.Config{})
		check(server.nic.OnError(nil))
		check(client.Disconnect())
		w.Sleep(time.Millisecond)
		want("state", server.state(), via.Broken)
		want("the log", logged.String(), "")

		check(server.Disconnect())
		w.connect(client, server)
		check(server.PostSend(server.over(nil)))
		w.Sleep(time.Millisecond)
		want("the log", logged.String(), "via: connection lost: the peer had no usable receive")
	})
}
