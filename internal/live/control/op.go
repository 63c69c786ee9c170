package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// Version changes whenever a message does. The fields of request and reply
// never do, so that any two versions can tell that they differ.
const Version = 4

type request struct {
	Version int             `json:"version"`
	Op      string          `json:"op"`
	Body    json.RawMessage `json:"body"`
}

type reply struct {
	Failure
	Body json.RawMessage `json:"body,omitempty"`
}

// Op names a call that takes a Q and answers with an A.
type Op[Q, A any] string

// None is the question or the answer of an Op that has none.
type None struct{}

// Call makes the call and closes the connection.
func (op Op[Q, A]) Call(address *Address, question Q) (A, error) {
	answer, conn, _, err := op.Open(address, question)
	if err != nil {
		return answer, err
	}
	return answer, conn.Close()
}

// Open makes the call. The caller closes the connection and the answer's files.
func (op Op[Q, A]) Open(address *Address, question Q, files ...*os.File) (A, *net.UnixConn, []*os.File, error) {
	return op.open(address, address.AwaitPrompt, question, files)
}

// OpenContext is Open for a call that may take as long as ctx allows.
func (op Op[Q, A]) OpenContext(ctx context.Context, address *Address, question Q, files ...*os.File) (A, *net.UnixConn, []*os.File, error) {
	return op.open(address, func(conn *net.UnixConn, wait func() error) error { return address.Await(ctx, conn, wait) }, question, files)
}

func (op Op[Q, A]) open(address *Address, await func(*net.UnixConn, func() error) error, question Q, files []*os.File) (answer A, conn *net.UnixConn, answerFiles []*os.File, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, nil, nil, err
	}
	dialed, err := address.dial()
	if err != nil {
		return answer, nil, nil, err
	}
	var got reply
	err = await(dialed, func() (err error) {
		if err = Send(dialed, request{Version, string(op), body}, files...); err == nil {
			got, answerFiles, err = Receive[reply](dialed)
		}
		return err
	})
	switch {
	case err != nil:
	case got.Err() != nil:
		err = got.Err()
	default:
		err = json.Unmarshal(got.Body, &answer)
	}
	if err != nil {
		CloseAll(answerFiles)
		_ = dialed.Close()
		return answer, nil, nil, err
	}
	return answer, dialed, answerFiles, nil
}

// Lost explains an error in talking to the supervisor, which hangs up early
// only by dying.
func (a *Address) Lost(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return a.wentDown()
	}
	return err
}
