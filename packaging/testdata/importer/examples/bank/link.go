package bank

import (
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// connect returns an unreliable VI to the other of two nodes.
func connect(n *node.Node) (*via.VI, error) {
	nic, err := n.OpenNIC(via.Config{})
	if err != nil {
		return nil, err
	}
	// The only asynchronous error here is the client's goodbye.
	if err := nic.OnError(func(*via.AsyncError) {}); err != nil {
		return nil, err
	}
	vi, err := nic.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil)
	for i := 0; i < 16 && err == nil; i++ {
		err = vi.PostRecv(&via.Descriptor{})
	}
	if err != nil {
		return nil, err
	}
	if err := vi.ConnectPeer("bank", via.Address{Host: n.Hosts()[1-n.Index()].Addr, Discriminator: "bank"}, 10*time.Second); err != nil {
		return nil, err
	}
	_, err = vi.PeerWait()
	return vi, err
}

// send sends a number, which needs no buffer: it fits in a message's immediate data.
func send(vi *via.VI, number uint32) error {
	if err := vi.PostSend(&via.Descriptor{HasImmediate: true, Immediate: number}); err != nil {
		return err
	}
	_, err := vi.SendWait(via.Forever)
	return err
}

func receive(vi *via.VI, timeout time.Duration) (uint32, error) {
	d, err := vi.RecvWait(timeout)
	if err != nil {
		return 0, err
	}
	number := d.Immediate
	return number, vi.PostRecv(d)
}
