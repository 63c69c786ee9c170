package agent_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
)

var here, there = nic.Addr{2, 0, 0, 0, 0, 1}, nic.Addr{2, 0, 0, 0, 0, 2}

func frame(t wire.Type, from wire.Endpoint, port uint16, conn wire.ConnID, body []byte) wire.Frame {
	header := wire.Header{Dst: wire.Endpoint{Addr: here, Port: port}, Src: from, Type: t, Conn: conn}
	return append(wire.Begin(make([]byte, 64), &header), body...).Seal()
}

func remote(t wire.Type, port uint16, conn wire.ConnID) wire.Frame {
	return frame(t, wire.Endpoint{Addr: there, Port: 9}, port, conn, nil)
}

func local(t wire.Type, port uint16, body []byte) wire.Frame {
	return frame(t, wire.Endpoint{Addr: here, Port: port}, wire.AgentPort, 0, body)
}

// request is patient only on connection 1.
func request(conn wire.ConnID, key string) wire.Frame {
	return (&wire.Handshake{MTU: 1500, Retries: conn == 1, Key: []byte(key)}).Append(remote(wire.ConnectRequest, wire.AgentPort, conn)).Seal()
}

func TestAgent(t *testing.T) {
	var a agent.Agent
	for range 3 {
		if _, err := a.Open(); err != nil {
			t.Fatal(err)
		}
	}
	a.Close(3)
	key := []byte("k")
	damaged := remote(wire.Data, 3, 1)
	damaged[wire.HeaderSize-1]++
	for _, step := range []struct {
		name  string
		frame wire.Frame
		want  string
	}{
		{"open port", remote(wire.Data, 1, 1), "data to port 1"},
		{"closed port", remote(wire.Data, 3, 1), "reset back"},
		{"a reset is never answered", remote(wire.Reset, 3, 1), ""},
		{"nor is a damaged frame", damaged, ""},
		{"ping", remote(wire.Ping, wire.AgentPort, 0), "pong back"},
		{"nobody listens", request(1, "k"), "no-match back"},
		{"nor for one that will not ask again", request(3, "k"), "no-match back"},
		{"a stranger listens", frame(wire.Listen, wire.Endpoint{Addr: there, Port: 1}, wire.AgentPort, 0, key), ""},
		{"in vain", request(1, "k"), "no-match back"},
		{"2 listens", local(wire.Listen, 2, key), ""},
		{"1 listens", local(wire.Listen, 1, key), ""},
		{"its repeat is no ghost", request(3, "k"), "no-match back"},
		{"another key", request(1, "kk"), "no-match back"},
		{"the lowest port first", request(1, "k"), "connect-request to port 1"},
		{"1 stops", local(wire.Unlisten, 1, key), ""},
		{"a repeat follows the first", request(1, "k"), "connect-request to port 1"},
		{"and so does giving up", remote(wire.Reset, wire.AgentPort, 1), "reset to port 1"},
		{"1 passes it on", local(wire.Pass, 1, request(1, "k")), "connect-request to port 2"},
		{"2 passes it on", local(wire.Pass, 2, request(1, "k")), "no-match back"},
	} {
		got := ""
		switch deliver, reply := a.Handle(bytes.Clone(step.frame)); {
		case deliver != nil && deliver.Intact():
			got = fmt.Sprintf("%v to port %d", deliver.Type(), deliver.Dst().Port)
		case reply != nil && reply.Intact() && reply.Dst() == (wire.Endpoint{Addr: there, Port: 9}):
			got = fmt.Sprintf("%v back", reply.Type())
		}
		if got != step.want {
			t.Errorf("%s: got %q, want %q", step.name, got, step.want)
		}
	}
}

func TestPortsAreLimitedAndGoRound(t *testing.T) {
	var a agent.Agent
	kept, _ := a.Open()
	for range 1 << 17 {
		port, err := a.Open()
		if err != nil || port == kept || port == wire.AgentPort {
			t.Fatalf("got port %d, %v", port, err)
		}
		a.Close(port)
	}
	for range agent.MaxPorts - 1 {
		if _, err := a.Open(); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := a.Open(); !errors.Is(err, agent.ErrNoPort) {
		t.Errorf("past the limit: %v", err)
	}
}
