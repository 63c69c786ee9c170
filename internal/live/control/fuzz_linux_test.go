package control

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"
)

// FuzzServer sends a server any bytes. It must answer with a message, hang up, and serve the next caller.
func FuzzServer(f *testing.F) {
	for _, body := range []string{
		fmt.Sprintf(`{"version": %d, "op": "echo", "body": "hello"}`, Version),
		fmt.Sprintf(`{"version": %d, "op": "echo", "body": [1]}`, Version),
		fmt.Sprintf(`{"version": %d, "op": "echo"}`, Version), `{"version": 1e99}`, `null`, ``,
	} {
		f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	f.Add([]byte{0})
	f.Add([]byte("\x0f\xff\xff\xff{"))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		address := serve(t, func(_ *Call, question string) (string, error) { return question, nil })
		conn, err := address.dial()
		must(t, err)
		defer conn.Close()
		must(t, conn.SetDeadline(time.Now().Add(CallTimeout)))
		_, _ = conn.Write(sent) // the server may hang up before it has read all
		_ = conn.CloseWrite()
		got, _, err := Receive[reply](conn)
		if must(t, err); got.Err() == nil && len(got.Body) == 0 {
			t.Error("the reply has neither an answer nor an error")
		}
		if answer, err := opEcho.Call(address, "next"); answer != "next" {
			t.Errorf("the next caller got %q: %v", answer, err)
		}
	})
}
