package control

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"time"
)

// Server answers calls.
type Server map[string]func(*Call, json.RawMessage) (json.RawMessage, error)

// Call is a call in progress.
type Call struct {
	Conn *net.UnixConn
	// PID is the client, or 0 if that is outside this PID namespace.
	PID int
	// Files came with the question, and are closed when the handler returns.
	Files []*os.File
	// AnswerFiles go with the answer, and stay the handler's.
	AnswerFiles []*os.File
	// Then, if set, runs after the answer, even if the client has gone. The
	// connection is closed when it returns.
	Then func()
}

// Context returns a context that ends when the client hangs up. It discards whatever else the client sends.
func (c *Call) Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		AwaitHangUp(c.Conn)
	}()
	return ctx
}

// Handle makes server answer op.
func (op Op[Q, A]) Handle(server Server, handler func(*Call, Q) (A, error)) {
	server[string(op)] = func(call *Call, body json.RawMessage) (json.RawMessage, error) {
		var question Q
		if err := json.Unmarshal(body, &question); err != nil {
			return nil, err
		}
		answer, err := handler(call, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	}
}

// Accept serves each connection in a goroutine, and closes it afterwards. It
// returns when the listener is closed.
func Accept(listener *net.UnixListener, serve func(*net.UnixConn)) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, until some call ends
			continue
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}

// Serve answers the call on one connection, if it comes from this user.
func (s Server) Serve(conn *net.UnixConn) {
	pid, uid, err := peer(conn)
	if err != nil || uid != os.Geteuid() {
		return
	}
	asked, files, err := Receive[request](conn)
	call := Call{Conn: conn, PID: pid, Files: files}
	if err == nil {
		// A client that gave up has reported the call as failed, so it must have no effect.
		// An empty write fails only if the other end is closed.
		_, err = conn.Write(nil)
	}
	var body json.RawMessage
	if err == nil {
		body, err = s.answer(&call, asked)
	}
	CloseAll(files)
	_ = Send(conn, reply{FailureOf(err), body}, call.AnswerFiles...) // a client may leave at any time
	if call.Then != nil {
		call.Then()
	}
}

func (s Server) answer(call *Call, asked request) (json.RawMessage, error) {
	handler, known := s[asked.Op]
	if asked.Version != Version || !known {
		return nil, Mark(ErrVersion,
			"the cluster was started by another version of vianet (its protocol is %d, and this program's is %d)\n"+
				"  hint: use that version, or restart the cluster with this one; 'vianet down' works across versions",
			Version, asked.Version)
	}
	return handler(call, asked.Body)
}
