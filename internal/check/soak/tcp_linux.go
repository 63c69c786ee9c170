package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

const (
	echoPort  = "7007"
	echoSteps = 8
)

// keepAlive finds out soon that a peer has crashed and come back.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: int(waitTimeout / time.Second)}

// acceptTCP echoes. It copies by hand, since io.Copy would keep a pool of pipes for splicing.
func (w *worker) acceptTCP() {
	listener, err := (&net.ListenConfig{KeepAliveConfig: keepAlive}).Listen(context.Background(), "tcp4", ":"+echoPort)
	w.must(err)
	for {
		conn, err := listener.Accept()
		w.must(err)
		w.serving.Add(1)
		go func() {
			defer w.serving.Add(-1)
			defer conn.Close()
			_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) // the client judges
		}()
	}
}

func (w *worker) shortTCP(ctx context.Context) {
	a := streamReport{Role: echoClient, Stream: rand.Text(), Peer: oneOf(w.peers...), Began: time.Now()}
	err := w.echo(ctx, &a)
	// The peer is starting, or its address was asked for while a rule cut it off.
	if a.Steps == 0 && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH)) {
		pause(w.pace)
		return
	}
	w.emit(event{Report: a.ended(err)})
}

func (w *worker) echo(ctx context.Context, a *streamReport) error {
	conn, err := (&net.Dialer{Timeout: waitTimeout, KeepAliveConfig: keepAlive}).Dial("tcp4", net.JoinHostPort(a.Peer, echoPort))
	if err != nil {
		return err
	}
	defer conn.Close()
	out, in := make([]byte, slotSize), make([]byte, slotSize)
	for ; a.Steps == 0 || a.Steps < echoSteps && ctx.Err() == nil; a.Steps++ {
		pause(2 * w.pace)
		sent := payload(out, a.Stream, a.Steps)
		w.must(conn.SetDeadline(time.Now().Add(waitTimeout)))
		if _, err := conn.Write(sent); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, in[:len(sent)]); err != nil {
			return err
		}
		if !bytes.HasPrefix(in, sent) {
			w.must(fmt.Errorf("TCP with %s, step %d: the echo is wrong", a.Peer, a.Steps))
		}
	}
	return nil
}
