package capture_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

func TestAConnectionIsShownAsARuleNamesIt(t *testing.T) {
	var lines, objects strings.Builder
	new(recording).simulate(t, repertoireFile, capture.Lines(&lines), 0)
	new(recording).simulate(t, repertoireFile, capture.JSON(&objects), 0)
	for printed, wanted := range map[string][]string{
		lines.String():   {`conn 1 (n2 "%1B[31m%FF<b>" 1) data`, `conn 2 (n1 "grumpy" 1) connect-reject`},
		objects.String(): {`"conn":3,"flow":{"opener":"n1","discriminator":"nobody","conn":1}`},
	} {
		for _, want := range wanted {
			if !strings.Contains(printed, want) {
				t.Errorf("no %s in\n%s", want, printed)
			}
		}
	}
}

// twoUploads has n1 send 5,000 bytes to n2 on each of two connections in turn.
const twoUploads = `
import socket, sys, time
if sys.argv[1] == "n2":
    server = socket.create_server(("", 80))
for _ in range(2):
    if sys.argv[1] == "n2":
        with server.accept()[0] as s:
            while s.recv(9999): pass
        continue
    while (s := socket.socket()).connect_ex(("n2", 80)): time.sleep(0.02)
    s.sendall(bytes(5000)); s.shutdown(socket.SHUT_WR); s.recv(1)
`

func TestATCPSegmentIsShownAsARuleNamesIt(t *testing.T) {
	testenv.Programs(t, "tshark", "python3")
	t.Parallel()
	c := testenv.Cluster(t, testenv.Nodes(2))
	lost := faults.Match{Proto: faults.TCP, Opener: "n1", Port: faults.OneOf(80), Conn: 2, Seq: new(faults.Seq(2000)), Attempt: 1}
	must.Get(c.AddRule(faults.Rule{Name: "hole", Match: lost, Drop: true}))
	var r recording
	done := r.start(c, capture.Pcapng(&r.file), 0)
	served := make(chan struct{})
	go func() {
		defer close(served)
		testenv.Output(t, c, cluster.Command{Node: "n2", Args: []string{"python3", "-c", twoUploads, "n2"}})
	}()
	testenv.Output(t, c, cluster.Command{Node: "n1", Args: []string{"python3", "-c", twoUploads, "n1"}})
	<-served
	testenv.Must(t, done())

	packets := tshark(t, r.file.Bytes(), "-N", "n")
	for i, s := range r.seen {
		if s.Transport.Proto != faults.TCP {
			continue
		}
		p := packets[i]
		if from, to := p["ip.src_host"].Show, p["ip.dst_host"].Show; from != s.From || to != s.To {
			t.Errorf("tshark has frame %d from %s to %s", i+1, from, to)
		}
		// Wireshark's relative numbers count the SYN.
		if seq, _ := strconv.Atoi(p["tcp.seq"].Show); s.Transport.Length > 0 && !strings.Contains(capture.Summary(&s), fmt.Sprintf(" seq %d..", seq-1)) {
			t.Errorf("tshark has seq %d for %s", seq, capture.Summary(&s))
		}
	}

	var lines, objects strings.Builder
	must.Get(play(capture.Lines(&lines), capture.Options{}, watch.Batch{Frames: r.seen}))
	must.Get(play(capture.JSON(&objects), capture.Options{Faulted: true}, watch.Batch{Frames: r.seen}))
	for _, want := range []string{"conn 2 (n1 80 2) tcp ", "seq 1448..2895 ack 0, 1448 bytes  [dropped by hole]", "seq 1448..2895 ack 0, 1448 bytes, try 2"} {
		if !strings.Contains(lines.String(), want) {
			t.Errorf("no %s in\n%s", want, &lines)
		}
	}
	const want = `"flow":{"proto":"tcp","opener":"n1","port":"80","conn":2},"type":"data","seq":1448,"attempt":1,`
	if !strings.Contains(objects.String(), want) || !json.Valid([]byte(objects.String())) {
		t.Errorf("want one object with %s, not\n%s", want, &objects)
	}
}

func TestIPv6AndVLANTagsAreDecoded(t *testing.T) {
	testenv.Programs(t, "tshark")
	t.Parallel()
	address := func(last string) string { return "\xfd" + strings.Repeat("\x00", 14) + last }
	ipv6 := func(next, payload string) string {
		return "\x86\xdd\x60\x00\x00\x00\x00" + string(rune(len(payload))) + next + "\x40" + address("\x01") + address("\x02") + payload
	}
	const tag, udp = "\x81\x00\x60\x07", "\x9c\x40\x00\x35\x00\x0a\x00\x01hi"
	for want, frame := range map[string]string{
		"vlan 7 udp 40000 > 53, 2 bytes": tag + ipv6("\x11", udp),
		"vlan 9 vlan 7 ethertype 0x9999": "\x88\xa8\x00\x09" + tag + "\x99\x99rest",
		"icmpv6 echo request id 1 seq 2": ipv6("\x3a", "\x80\x00\x00\x00\x00\x01\x00\x02"),
		"icmpv6 who has fd00::2":         ipv6("\x3a", "\x87\x00\x00\x00\x00\x00\x00\x00"+address("\x02")),
		"ipv6 fragment of 5 at 16":       ipv6("\x2c", "\x11\x00\x00\x10\x00\x00\x00\x05"+udp),
	} {
		data := []byte(strings.Repeat("\x02", 12) + frame)
		s := trace.Sighting{Frame: trace.Frame{Size: len(data), Fate: trace.Delivered}, Data: data}
		if got := capture.Summary(&s); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if strings.HasPrefix(want, "vlan 9") {
			continue // tshark has other names for an outer tag's fields
		}
		var file bytes.Buffer
		must.Get(play(capture.Pcapng(&file), capture.Options{}, watch.Batch{Frames: []trace.Sighting{s}}))
		theirs := tshark(t, file.Bytes(), "-N", "n")[0]
		if got := theirs["ipv6.src_host"].Show; got != "a" {
			t.Errorf("%s: tshark names the sender %q", want, got)
		}
		for _, f := range capture.Fields(&s) {
			if name := theirNames[f.Layer+" "+f.Name]; name != "" && !agrees(theirs[name], f.Value) {
				t.Errorf("%s: %s is %q, and ours %q", want, name, theirs[name].ShowName, f.Value)
			}
		}
	}
}
