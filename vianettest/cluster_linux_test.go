package vianettest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/vianettest"
)

// TestServer is the server of the other tests, which run it in a node. It tells each client its address.
func TestServer(t *testing.T) {
	if os.Getenv("VIANET_DIR") == "" {
		return
	}
	echo := must.Get(net.ListenPacket("udp", ":7"))
	go func() {
		buffer := make([]byte, 100)
		n, from, _ := echo.ReadFrom(buffer)
		_, _ = echo.WriteTo(buffer[:n], from)
	}()
	t.Error(http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = fmt.Fprint(w, must.Get(net.LookupAddr(host))[0]) // the client checks what it gets
	})))
}

func TestDialing(t *testing.T) {
	testenv.Live(t)
	c := vianettest.Start(t, "{nodes: 2, ipv6: true}")
	c.Start("n1", must.Get(os.Executable()), "-test.run=^TestServer$")
	c.WaitPort("n1", 80)
	expectClient := func(dial func(context.Context, string, string) (net.Conn, error), host, want string) {
		t.Helper()
		client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: testenv.Timeout}
		response := must.Get(client.Get("http://" + host))
		defer response.Body.Close()
		if got := string(must.Get(io.ReadAll(response.Body))); got != want {
			t.Errorf("the server saw %q, want %q", got, want)
		}
	}
	expectClient(c.DialFrom("n2"), "n1", "n2")
	expectClient(c.DialFrom("n1"), "localhost", "localhost")

	cut := c.Fault("isolate: n1")
	expectClient(c.DialContext, "n1", "n1")
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := c.DialFrom("n2")(brief, "tcp", "n1:80"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("across the partition: %v", err)
	}
	c.Heal(cut)
	expectClient(c.DialFrom("n2"), "n1", "n2")

	conn := must.Get(c.DialFrom("n2")(t.Context(), "udp6", "n1:7"))
	defer conn.Close()
	testenv.Must(t, conn.SetDeadline(time.Now().Add(testenv.Timeout)))
	must.Get(conn.Write([]byte("hello")))
	if got := must.Get(io.ReadAll(io.LimitReader(conn, 5))); string(got) != "hello" || conn.RemoteAddr().(*net.UDPAddr).IP.To4() != nil {
		t.Errorf("%v echoed %q", conn.RemoteAddr(), got)
	}
	testenv.Must(t, conn.SetDeadline(time.Now().Add(time.Millisecond)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline: %v", err)
	}

	if _, err := c.DialContext(t.Context(), "tcp", "n2:80"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a closed port: %v", err)
	}
	for _, bad := range [][3]string{
		{"tcp", "n9:80", `no node "n9"`}, {"tcp", "n1", "missing port"}, {"tcp", "n1:99999", "not a port"},
		{"unix", "n1:80", "unknown network"}, {"tcp", "127.0.0.1:80", "no node's own address"},
	} {
		if _, err := c.DialContext(t.Context(), bad[0], bad[1]); !regexp.MustCompile(bad[2]).MatchString(fmt.Sprint(err)) {
			t.Errorf("%s %s: %v", bad[0], bad[1], err)
		}
	}
}

func TestCrashRestartsCommand(t *testing.T) {
	testenv.Live(t)
	c := vianettest.Start(t, "")
	c.Start("n2", "sh", "-c", `echo >>$VIANET_DIR/starts; echo start $(wc -l <$VIANET_DIR/starts); exec sleep 600`)
	for _, want := range []string{"start 1", "start 2", "start 3"} {
		if got := c.WaitLog("", "^start"); got.Node != "n2" || got.Text != want {
			t.Fatalf("got %v, want %q from n2", got, want)
		}
		c.Fault("crash: n2")
		c.Heal()
	}
}

func TestLinesFireTriggers(t *testing.T) {
	testenv.Live(t)
	c := vianettest.Start(t, "faults: [{when: {output: first}, crash: $NODE, for: 1ms}]")
	c.Start("n2", "sh", "-c", `mkdir $VIANET_DIR/mark && echo first || echo again; exec sleep 600`)
	c.WaitLog("n2", "^again$")
}

func TestWaitLogGivesLatestLineDespiteFlood(t *testing.T) {
	testenv.Live(t)
	c := vianettest.Start(t, "")
	c.Start("n1", "printf", `term 1\nterm 2\nend\n`)
	c.WaitLog("n1", "end")
	c.Start("n2", "seq", "50000")
	c.WaitLog("n2", "^50000$")
	if got := c.WaitLog("", "term"); got.Text != "term 2" {
		t.Errorf("got %v", got)
	}
}

// TestClusterUser is a user's test, which TestFailedTestExplains runs in a process of its own.
func TestClusterUser(t *testing.T) {
	mistake := os.Getenv("USER_MISTAKE")
	if mistake == "" {
		return
	}
	c := vianettest.Start(t, os.Getenv("USER_SCENARIO"))
	switch mistake {
	case "none", "assertion":
		c.Start("n1", "sh", "-c", "echo hello; exec sleep 600")
		c.WaitLog("n1", "hello")
		c.Heal(c.Fault("{name: cut, isolate: n1}"))
		if mistake == "assertion" {
			t.Fatal("wrong data")
		}
	case "exit":
		c.Start("n1", "sh", "-c", "echo dying; exit 7")
		c.WaitLog("n1", "never")
	case "wait":
		c.WaitLog("n1", "never")
	case "program":
		c.Start("n1", "no-such-program")
	case "node":
		c.Start("n9", "true")
	}
}

func TestFailedTestExplains(t *testing.T) {
	testenv.Live(t)
	for _, test := range []struct {
		mistake, scenario, want string
		kept                    int
	}{
		{"none", "", `^PASS\n`, 0},
		{"assertion", "", `(?s)wrong data.*kept in.*timeline:.*n1 .*\| hello\n.*cut.*\n.*cut.*the test failed`, 1},
		{"exit", "", `(?s)the run is over.*status 7.*timeline:.*\| dying`, 1},
		{"wait", "timeout: 10ms", "n1 to log `never`: gave up after 10ms", 1},
		{"program", "", `no-such-program.*not in PATH`, 0},
		{"node", "", `no node "n9"`, 1},
		{"scenario", "workload: pingpong", "can have no other", 0},
	} {
		t.Run(test.mistake, func(t *testing.T) {
			temporary := t.TempDir()
			cmd := exec.Command(must.Get(os.Executable()), "-test.run=^TestClusterUser$")
			cmd.Env = append(os.Environ(), "USER_MISTAKE="+test.mistake, "USER_SCENARIO="+test.scenario, "TMPDIR="+temporary)
			printed, err := cmd.CombinedOutput()
			if (err == nil) != (test.mistake == "none") || !regexp.MustCompile(test.want).Match(printed) {
				t.Errorf("%v, and want %s in:\n%s", err, test.want, printed)
			}
			if kept := must.Get(os.ReadDir(temporary)); len(kept) != test.kept {
				t.Errorf("it kept %v", kept)
			}
		})
	}
}
