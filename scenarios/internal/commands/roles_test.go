package commands_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
)

const (
	port   = ":7000"
	server = "n2" + port
	// silence is how long a role listens for what must not come. It outlasts two resendings by TCP.
	silence = 700 * time.Millisecond
)

// playRole is this binary as a command of a test's file. Roles and tests take
// turns by making files in the working directory.
func playRole(role string) {
	switch role {
	case "lonely-tcp":
		late(role)
		must.Get(must.Get(net.Listen("tcp", port)).Accept())
		must.Do(os.WriteFile(role, []byte("disturbed"), 0o600))
	case "lonely-udp":
		late(role)
		_, _, err := must.Get(net.ListenPacket("udp", port)).ReadFrom(make([]byte, 1))
		must.Do(errors.Join(err, os.WriteFile(role, []byte("disturbed"), 0o600)))
	case "echo":
		for listener := must.Get(net.Listen("tcp", port)); ; {
			conn := must.Get(listener.Accept())
			go func() { _, _ = io.Copy(conn, conn) }()
		}
	case "reaches":
		connect()
		fmt.Println("answered")
	case "cannot-reach":
		if conn, err := net.DialTimeout("tcp", server, silence); err == nil {
			want(ask(conn, silence), os.ErrDeadlineExceeded)
		}
	case "witness":
		conn := connect()
		waitFor("crashed")
		want(hear(conn, silence), os.ErrDeadlineExceeded)
		want(ask(conn, testenv.Timeout), syscall.ECONNRESET)
	case "patient":
		conn := connect()
		waitFor("paused")
		want(ask(conn, silence), os.ErrDeadlineExceeded)
		touch("unanswered")
		want(hear(conn, testenv.Timeout), nil)
	default:
		log.Fatal("there is no role ", role)
	}
	os.Exit(0)
}

func want(got, expected error) {
	if !errors.Is(got, expected) {
		log.Panicf("got %v, want %v", got, expected)
	}
}

func touch(name string) { must.Do(os.WriteFile(name, nil, 0o600)) }

// late gives a command that is started too early the time to miss the file.
func late(name string) {
	time.Sleep(100 * time.Millisecond)
	touch(name)
}

func waitFor(name string) {
	for _, err := os.Stat(name); err != nil; _, err = os.Stat(name) {
		time.Sleep(time.Millisecond)
	}
}

func connect() net.Conn {
	conn := must.Get(net.Dial("tcp", server))
	want(ask(conn, testenv.Timeout), nil)
	touch("connected")
	return conn
}

func ask(conn net.Conn, patience time.Duration) error {
	must.Get(conn.Write([]byte{1}))
	return hear(conn, patience)
}

func hear(conn net.Conn, patience time.Duration) error {
	must.Do(conn.SetReadDeadline(time.Now().Add(patience)))
	_, err := conn.Read(make([]byte, 1))
	return err
}
