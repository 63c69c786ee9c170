package cluster

import (
	"context"
	"errors"
	"net"

	"github.com/vianet/vianet/internal/live/control"
)

// Dial makes a TCP or UDP connection as a program in the node from would, so its frames are
// subject to the rules. The address's host is a node's name, an IP address or localhost.
//
// If from is empty, the connection starts in the node that the address names. It then
// crosses no link, and so reaches a node that is cut off.
func (c *Cluster) Dial(ctx context.Context, from, network, address string) (net.Conn, error) {
	conn, err := c.dial(ctx, control.DialRequest{From: from, Network: network, Address: address})
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network + " " + address, Err: err}
	}
	return conn, nil
}

func (c *Cluster) dial(ctx context.Context, request control.DialRequest) (net.Conn, error) {
	errno, conn, files, err := control.OpDial.OpenContext(ctx, c.address, request)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer control.CloseAll(files)
	switch {
	case errno != 0:
		return nil, errno
	case len(files) != 1:
		return nil, errors.New("the supervisor sent no socket")
	}
	return net.FileConn(files[0])
}
