package via_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/forge"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/via"
)

// The bits of a step's Choice.
const (
	forStranger = 1 << iota // the frame names another connection
	withSend                // the victim posts a send first
	withRead                // or a read
	withRecv                // or a receive
	deregister              // or takes away its open region
)

// FuzzConnectedVI plays a peer that sends intact frames of any type and body, at
// any times. The victim must not panic or hang, nor touch memory that is not
// open to its peer, and must still serve others.
func FuzzConnectedVI(f *testing.F) {
	write, send := wire.Message{Op: wire.OpWrite, Handle: 1, Length: 32}, wire.Message{Length: 16}
	for setup := range uint8(6) {
		for _, s := range forge.Samples()[:6] {
			s.Choice = withSend | withRead | withRecv
			f.Add(setup, forge.Script(s, forge.Step{Pause: 34, Type: wire.Probe}))
		}
		f.Add(setup, forge.Script(
			forge.Fragment(1, write, 16, "the second piece"), forge.Fragment(0, write, 0, "the first piece,"),
			forge.Fragment(2, send, 0, "12345678"), forge.Step{Choice: deregister | withRecv}, forge.Fragment(3, write, 8, "12345678")))
		f.Add(setup, forge.Script(forge.Fragment(0, wire.Message{Op: wire.OpWrite, Handle: 1, Address: 25, Length: 8}, 0, "too long")))
		f.Add(setup, forge.Script(forge.Fragment(0, wire.Message{Op: wire.OpWrite, Handle: 2, Length: 6}, 0, "closed")))
	}
	for _, s := range forge.Samples() {
		stranger := s
		stranger.Choice = forStranger
		f.Add(uint8(1), forge.Script(stranger, s))
	}
	f.Fuzz(func(t *testing.T, setup uint8, script []byte) {
		config := withRules()
		config.Timeout = time.Hour
		simulate(t, config, func(w *world) {
			// The levels are 1, 2 and 4.
			feed(w, 1<<(setup%3), time.Duration(setup/3%2)*time.Microsecond, script)
		})
	})
}

func feed(w *world, level via.Reliability, lag time.Duration, script []byte) {
	const guard = 0xA5
	peer, victim := w.pair(level, via.Config{PlacementLag: lag})
	memory := bytes.Repeat([]byte{guard}, 256)
	open, private := victim.region(memory[64:96]), must(victim.nic.Register(memory, via.MemAttributes{}))
	must(victim.nic.Register(memory, via.MemAttributes{RDMARead: true}))
	want("the handle that the seeds name", open.Remote(0).Handle, 1)
	exposed := [][]byte{memory[64:96], memory[128:137], memory[144:151], memory[160:168]}
	must(victim.nic.PostConnectWait("test"))
	peer.device.muted = true // its own answers would soon end the connection

	for s := range forge.Steps(script) {
		w.Sleep(s.Wait())
		if s.Choice&withRead != 0 {
			check(victim.PostSend(&via.Descriptor{Op: via.OpRead, Segments: []via.Segment{private.Segment(160, 8)}}))
		}
		if s.Choice&withSend != 0 {
			check(victim.PostSend(victim.over(make([]byte, 5000))))
		}
		if s.Choice&withRecv != 0 {
			check(victim.PostRecv(&via.Descriptor{Segments: []via.Segment{private.Segment(128, 9), private.Segment(144, 7)}}))
		}
		if s.Choice&deregister != 0 && open.Deregister() == nil {
			copy(exposed[0], bytes.Repeat([]byte{guard}, 32))
			exposed = exposed[1:]
		}
		header := peer.device.last
		header.Conn += 2 * wire.ConnID(s.Choice&forStranger)
		must(peer.device.Device.Send([][]byte{s.Frame(header)}))
	}
	w.Sleep(50 * time.Millisecond)
	check(victim.Disconnect())
	for _, part := range exposed {
		copy(part, bytes.Repeat([]byte{guard}, len(part)))
	}
	want("the bytes that are untouched", bytes.Count(memory, []byte{guard}), len(memory))

	other := w.open(0, level, via.Config{})
	w.connectTo("other", other, victim.withVI(level))
	transfer(other, victim, 3000)
}
