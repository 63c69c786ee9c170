package via_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/vianet/vianet/via"
	"github.com/vianet/vianet/via/wire"
)

// FuzzConnectedVI sends a connected VI frames that have its connection's name
// and a right checksum, but any type and body. It must not panic or hang, nor
// touch memory that is not open to its peer.
func FuzzConnectedVI(f *testing.F) {
	for op := range wire.OpResponse + 1 {
		m := wire.Message{Op: op, Length: 8, Handle: 1, Address: 24, Operand: 8, Function: 1, Format: 4, HasImmediate: op == wire.OpWrite}
		body := m.AppendFragment(wire.Feedback{Next: 1, Stamp: 5, Echo: 1}.Append(nil), 0, false)
		f.Add(false, byte(wire.Data), uint32(0), []byte(append(body, "12345678"...)), byte(wire.Data), uint32(1), []byte(append(body, "1234"...)))
		m.Length = 0
		request := m.AppendFragment(wire.Feedback{}.Append(nil), 0, false)
		f.Add(true, byte(wire.Data), uint32(1), []byte(request), byte(wire.Data), uint32(0), []byte(append(body, "1234"...)))
		f.Add(false, byte(wire.Data), uint32(0), []byte(request), byte(wire.Disconnect), uint32(1), []byte{byte(op)})
	}
	f.Add(false, byte(wire.Ack), uint32(0), []byte(append(wire.Feedback{}.Append(nil), bytes.Repeat([]byte{0xFF}, 64)...)), byte(wire.Probe), uint32(9), []byte{})

	f.Fuzz(func(t *testing.T, unreliable bool, type1 byte, seq1 uint32, body1 []byte, type2 byte, seq2 uint32, body2 []byte) {
		simulate(t, withRules(), func(w *world) {
			level := reliable
			if unreliable {
				level = via.Unreliable
			}
			a, b := w.pair(level, via.Config{})
			memory := make([]byte, 256)
			b.region(memory[64:96])
			private := must(b.nic.Register(memory, via.MemAttributes{}))
			check(b.PostRecv(&via.Descriptor{Segments: []via.Segment{private.Segment(128, 16)}}))
			check(b.PostSend(&via.Descriptor{Op: via.OpRead, Segments: []via.Segment{private.Segment(160, 8)}, Remote: a.region(make([]byte, 8)).Remote(0)}))
			forge := func(kind byte, seq uint32, body []byte) {
				header := a.device.last
				header.Type, header.Seq = wire.Type(kind), wire.Seq(seq)
				must(a.device.Device.Send([][]byte{append(wire.Begin(make([]byte, 64), &header), body[:min(len(body), 1400)]...).Seal()}))
			}
			forge(type1, seq1, body1)
			forge(type2, seq2, body2)
			w.Sleep(50 * time.Millisecond)
			check(b.Disconnect())
			for _, open := range [][]byte{memory[64:96], memory[128:144], memory[160:168]} {
				clear(open)
			}
			want("memory untouched", bytes.Count(memory, []byte{0}), len(memory))
		})
	})
}
