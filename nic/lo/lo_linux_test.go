package lo_test

import (
	"crypto/rand"
	"errors"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/lo"
	"github.com/vianet/vianet/via"
)

func openDevice(t testing.TB, scope string) nic.Device {
	device, err := lo.Open(scope)
	testenv.Must(t, err)
	return device
}

func open(t *testing.T, scope string) (*via.NIC, *via.VI) {
	n, err := via.Open(openDevice(t, scope), via.Config{Log: func(string) {}})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = n.Close() })
	vi, err := n.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil)
	testenv.Must(t, err)
	return n, vi
}

func connect(vi *via.VI) error {
	_, err := vi.Connect("", via.Address{Discriminator: "server"}, testenv.Timeout)
	return err
}

// serve returns once it waits for a client.
func serve(t *testing.T, n *via.NIC, vi *via.VI) <-chan error {
	waiter, err := n.PostConnectWait("server")
	testenv.Must(t, err)
	accepted := make(chan error, 1)
	go func() {
		request, err := waiter.Wait(testenv.Timeout)
		if err == nil {
			err = request.Accept(vi)
		}
		accepted <- err
	}()
	return accepted
}

func TestEachWaiterOfAScopeGetsOneRequest(t *testing.T) {
	scope := rand.Text()
	var accepted []<-chan error
	for range 3 {
		n, vi := open(t, scope)
		accepted = append(accepted, serve(t, n, vi))
	}
	if _, stranger := open(t, rand.Text()); !errors.Is(connect(stranger), via.ErrNoMatch) {
		t.Error("a request reached another scope")
	}
	for _, done := range accepted {
		_, client := open(t, scope)
		testenv.Must(t, connect(client))
		testenv.Must(t, <-done)
	}
	if _, late := open(t, scope); !errors.Is(connect(late), via.ErrNoMatch) {
		t.Error("a request matched a waiter that is spent")
	}
}

func TestABurstLargerThanTheSocketIsNotLost(t *testing.T) {
	const messages = 3000
	scope := rand.Text()
	n, server := open(t, scope)
	_, client := open(t, scope)
	accepted := serve(t, n, server)
	testenv.Must(t, connect(client))
	testenv.Must(t, <-accepted)
	for range messages {
		testenv.Must(t, server.PostRecv(&via.Descriptor{}))
	}
	for range messages {
		testenv.Must(t, client.PostSend(&via.Descriptor{}))
	}
	for range messages {
		_, err := server.RecvWait(testenv.Timeout)
		testenv.Must(t, err)
	}
}

// send reports whether the device took a frame of that size.
func send(t *testing.T, from, to nic.Device, size int) bool {
	header := wire.Header{Dst: wire.Endpoint{Port: to.Info().Port}, Src: wire.Endpoint{Port: from.Info().Port}, Type: wire.Keepalive}
	count, err := from.Send([][]byte{wire.Begin(make([]byte, size+100), &header)[:size].Seal()})
	testenv.Must(t, err)
	return count == 1
}

func TestStoppedProcessesLeaveRoomForTheOthers(t *testing.T) {
	scope := rand.Text()
	device := openDevice(t, scope)
	defer device.Close()
	for stopped := range 4 {
		peer := openDevice(t, scope)
		defer peer.Close()
		taken := 0
		for taken < 1000 && send(t, device, peer, device.Info().MTU) {
			taken++
		}
		if taken == 0 {
			t.Fatalf("with %d peers that do not read, another can be sent nothing", stopped)
		}
	}
}

func TestAFrameForAHandleThatHasGoneIsReset(t *testing.T) {
	scope := rand.Text()
	device, gone := openDevice(t, scope), openDevice(t, scope)
	defer device.Close()
	testenv.Must(t, gone.Close())
	send(t, device, gone, wire.HeaderSize)
	buffers := [][]byte{make([]byte, nic.HeaderSize+device.Info().MTU)}
	if count, err := device.Receive(buffers); count != 1 || wire.Frame(buffers[0]).Type() != wire.Reset {
		t.Errorf("got %d frames and %v, want a reset", count, err)
	}
}
