package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
)

// A project is a folder in which the real programs run.
type project struct {
	*testing.T
	folder string
}

func newProject(t *testing.T, files map[string]string, programs ...string) project {
	t.Parallel()
	testenv.Live(t)
	testenv.Programs(t, programs...)
	p := project{t, t.TempDir()}
	for name, content := range files {
		testenv.Must(t, os.WriteFile(filepath.Join(p.folder, name), []byte(content), 0o600))
	}
	return p
}

// run returns the output of a command that must succeed.
func (p project) run(words ...string) string {
	p.Helper()
	var stderr strings.Builder
	key, value := testenv.PrivateScope()
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Stderr, command.Env = p.folder, &stderr, append(os.Environ(), key+"="+value, "GORACE=atexit_sleep_ms=0")
	output, err := command.Output()
	if err != nil {
		p.Fatalf("%q: %v\n%s%s", words, err, output, &stderr)
	}
	return string(output)
}

// eightConnections opens its connections in turn, and then sends on them all at
// once, in pieces whose sizes differ from run to run.
const eightConnections = `
import random, socket, sys, threading
SIZE = 150_000
def serve(conn):
    left = SIZE
    while left:
        left -= len(conn.recv(left))
    conn.close()
def send(conn):
    conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    left = SIZE
    while left:
        left -= conn.send(bytes(min(left, random.randint(500, 5000))))
    conn.recv(1)
if sys.argv[1] == "serve":
    listener = socket.create_server(("", 7000))
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],)).start()
for conn in [socket.create_connection(("n2", 7000)) for _ in range(8)]:
    threading.Thread(target=send, args=(conn,)).start()
`

func TestRecordedTCPLossesHitTheSameBytesAgain(t *testing.T) {
	p := newProject(t, map[string]string{"eight.py": eightConnections, "lossy.yaml": `
faults: [{name: lossy, loss: 2%}]
workload:
  commands:
    - {node: n2, background: true, ready: {port: 7000}, run: [python3, eight.py, serve]}
    - {node: n1, run: [python3, eight.py, send]}
`}, "python3", "tshark")
	p.run("vianet", "run", "lossy.yaml", "--live", "--record", "recorded.yaml")
	var lost []faults.Match
	for _, rule := range must.Get(scenarios.Load(filepath.Join(p.folder, "recorded.yaml"), scenarios.Overrides{})).Cases[0].Faults {
		if rule.Match.Type == faults.Data && rule.Match.Attempt == 1 {
			lost = append(lost, rule.Match)
		}
	}
	if len(lost) < 3 {
		t.Fatalf("the recording loses only %d of some 1,000 segments", len(lost))
	}
	replays := 1
	if testenv.Thorough() {
		replays = 20
	}
	for replay := range replays {
		p.run("vianet", "replay", "recorded.yaml", "--live", "--pcap", "replay.pcapng")
		segments := p.run("tshark", "-n", "-r", "replay.pcapng", "-Y", "tcp.dstport == 7000 && tcp.len > 0",
			"-T", "fields", "-e", "tcp.stream", "-e", "tcp.seq", "-e", "tcp.len", "-e", "frame.comment")
		for _, m := range lost {
			if comment := firstToHold(segments, m.Conn, int(*m.Seq)); !strings.Contains(comment, "dropped by") {
				t.Errorf("replay %d: the first segment with byte %d of connection %d is %q", replay+1, *m.Seq, m.Conn, comment)
			}
		}
	}
	t.Logf("%d first transmissions were lost again in each of %d replays", len(lost), replays)
}

// firstToHold returns tshark's line for the first segment that holds a byte. It counts
// streams from 0 and bytes from 1, where rules do the reverse.
func firstToHold(segments string, conn, offset int) string {
	for line := range strings.Lines(segments) {
		var stream, seq, length int
		if _, err := fmt.Sscan(line, &stream, &seq, &length); err == nil && stream+1 == conn && seq-1 <= offset && offset < seq-1+length {
			return line
		}
	}
	return "missing"
}

// The sender waits for its sockets to close, so that both counts are final.
func TestResendsAgreeWithTheSendingKernel(t *testing.T) {
	p := newProject(t, map[string]string{"lossy.yaml": `
faults: [{from: n1, match: {proto: tcp, type: data}, loss: 1%}]
workload:
  commands:
    - {node: n2, background: true, ready: {port: 5201}, run: [iperf3, --server]}
    - {node: n1, run: [sh, measure.sh]}
`, "measure.sh": `set -e
iperf3 --client n2 --bytes 20M
while ss -Htn state connected exclude time-wait | grep -q .; do sleep 0.01; done
nstat -asz TcpRetransSegs | awk '/Retrans/ { print $2 }' >kernel
vianet status --json >status.json
`}, "iperf3", "nstat", "ss", "awk")
	p.run("vianet", "run", "lossy.yaml", "--live")
	var status struct {
		Nodes []struct{ Frames struct{ Retransmitted int } }
	}
	testenv.Must(t, json.Unmarshal([]byte(p.run("cat", "status.json")), &status))
	kernel := must.Get(strconv.Atoi(strings.TrimSpace(p.run("cat", "kernel"))))
	if fabric := status.Nodes[0].Frames.Retransmitted; fabric != kernel || kernel < 50 {
		t.Errorf("the fabric counts %d resends, and the kernel %d", fabric, kernel)
	}
	t.Logf("both count %d resends", kernel)
}

func TestAResetReachesBothRealEnds(t *testing.T) {
	p := newProject(t, map[string]string{"reset.yaml": `
faults: [{match: {contains: COMMIT}, reset: true}]
timeout: 20s
workload:
  commands:
    - {node: n2, ready: {port: 7000}, run: [python3, end.py, server]}
    - {node: n1, run: [python3, end.py, client]}
`, "end.py": `
import socket, sys
if sys.argv[1] == "server":
    conn = socket.create_server(("", 7000)).accept()[0]
    assert conn.recv(100) == b"BEGIN"
    conn.send(b"OK")
else:
    conn = socket.create_connection(("n2", 7000))
    conn.send(b"BEGIN")
    conn.recv(100)
    conn.send(b"COMMIT")
try:
    sys.exit(f"received {conn.recv(100)}")
except ConnectionResetError:
    pass
`}, "python3")
	p.run("vianet", "run", "reset.yaml", "--live", "--record", "recorded.yaml")
	want := "match: {proto: tcp, type: data, opener: n1, conn: 1, seq: 5, attempt: 1, port: 7000}, reset: true}"
	if recorded := p.run("cat", "recorded.yaml"); !strings.Contains(recorded, want) {
		t.Errorf("no %q in\n%s", want, recorded)
	}
	p.run("vianet", "replay", "recorded.yaml", "--live")
}
