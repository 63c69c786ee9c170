package raw_test

import (
	"bytes"
	"errors"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/nic/raw"
	"github.com/vianet/vianet/via"
)

func claim(t *testing.T, name string) *via.NIC {
	t.Helper()
	device, err := raw.Claim(name)
	testenv.Must(t, err)
	provider, err := via.Open(device, via.Config{Log: func(string) {}})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = provider.Close() })
	return provider
}

// end returns a new VI, and a descriptor of all the memory.
func end(t *testing.T, provider *via.NIC, memory []byte) (*via.VI, *via.Descriptor) {
	t.Helper()
	vi, err := provider.NewVI(via.VIAttributes{Reliability: via.ReliableDelivery}, nil, nil)
	testenv.Must(t, err)
	region, err := provider.Register(memory, via.MemAttributes{})
	testenv.Must(t, err)
	return vi, &via.Descriptor{Segments: []via.Segment{region.Segment(0, len(memory))}}
}

func TestClaimedInterfacesTalkWithNoCluster(t *testing.T) {
	if !testenv.InNode(t) {
		return
	}
	layCable(t, 1500)
	left, right := claim(t, "left"), claim(t, "right")
	for _, server := range []*via.NIC{right, left} {
		sent := bytes.Repeat([]byte("0123456789"), 20000)
		received := make([]byte, len(sent))
		sender, send := end(t, left, sent)
		receiver, receive := end(t, server, received)
		testenv.Must(t, receiver.PostRecv(receive))
		address := via.Address{Host: server.Addr(), Discriminator: "greeter"}
		if _, err := sender.Connect("", address, testenv.Timeout); !errors.Is(err, via.ErrNoMatch) {
			t.Fatalf("with nobody waiting: %v", err)
		}
		var serving errgroup.Group
		serving.Go(func() error {
			request, err := server.ConnectWait("greeter", testenv.Timeout)
			if err != nil {
				return err
			}
			return request.Accept(receiver)
		})
		testenv.Eventually(t, "the server waits", func() bool {
			_, err := sender.Connect("", address, testenv.Timeout)
			return err == nil
		})
		testenv.Must(t, errors.Join(serving.Wait(), sender.PostSend(send)))
		if _, err := receiver.RecvWait(testenv.Timeout); err != nil || !bytes.Equal(received, sent) {
			t.Errorf("the message to %s did not arrive intact: %v", server.Addr(), err)
		}
	}

	if _, err := raw.Claim("left"); !errors.Is(err, raw.ErrClaimed) {
		t.Errorf("a second claim: %v", err)
	}
	testenv.Must(t, left.Close())
	claim(t, "left")
}
