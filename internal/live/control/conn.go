// Package control is how clients find a cluster's supervisor and talk to it.
//
// Each call has a connection of its own, so whatever the call made (a command,
// an open port) can last exactly as long as the connection. A message is a
// length and that much JSON, and may carry open files.
package control

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

const (
	maxMessageBytes = 256 << 20
	// rightsBytes has room for the 253 files that Linux lets a message carry.
	rightsBytes = 2048
)

// Send writes one message.
func Send[T any](conn *net.UnixConn, message T, files ...*os.File) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if _, _, err := conn.WriteMsgUnix(binary.BigEndian.AppendUint32(nil, uint32(len(body))), rights(files), nil); err != nil {
		return err
	}
	_, err = conn.Write(body)
	return err
}

// Receive reads one message. The caller closes its files.
func Receive[T any](conn *net.UnixConn) (message T, files []*os.File, err error) {
	var length [4]byte
	oob := make([]byte, rightsBytes)
	n, oobn, flags, _, err := conn.ReadMsgUnix(length[:], oob)
	if err != nil {
		return message, nil, err
	}
	files, filesErr := receivedFiles(oob[:oobn], flags)
	if _, err = io.ReadFull(conn, length[n:]); err == nil {
		err = readJSON(conn, binary.BigEndian.Uint32(length[:]), &message)
	}
	if err = errors.Join(err, filesErr); err != nil {
		CloseAll(files)
		return message, nil, err
	}
	return message, files, nil
}

func readJSON[T any](r io.Reader, length uint32, message *T) error {
	if length > maxMessageBytes {
		return fmt.Errorf("a message of %d bytes is too long", length)
	}
	// Memory is taken as the bytes come, since the length may be anything.
	var body bytes.Buffer
	if _, err := io.CopyN(&body, r, int64(length)); err != nil {
		return err
	}
	return json.Unmarshal(body.Bytes(), message)
}

// CloseAll closes files that nothing was written to.
func CloseAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// AwaitHangUp returns when the other end has closed the connection, or this end has.
func AwaitHangUp(conn *net.UnixConn) { _, _ = io.Copy(io.Discard, conn) }
