// Package importer is a module of someone who uses vianet as a library.
package importer

import (
	"testing"
	"time"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
	"github.com/vianet/vianet/vianettest"
)

func connect(n *node.Node) error {
	nic, err := n.OpenNIC(via.Config{})
	if err != nil {
		return err
	}
	vi, err := nic.NewVI(via.VIAttributes{Reliability: via.ReliableDelivery}, nil, nil)
	if err != nil {
		return err
	}
	other := via.Address{Host: n.Hosts()[1-n.Index()].Addr, Discriminator: "peer"}
	if err := vi.ConnectPeer("peer", other, 10*time.Second); err != nil {
		return err
	}
	_, err = vi.PeerWait()
	return err
}

func TestConnect(t *testing.T) {
	vianettest.Test{Program: connect}.Run(t)
}
