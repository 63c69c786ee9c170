package capture_test

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/check/forge"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/internal/view/capture"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// FuzzOutputs gives each output any frame, of which so many more bytes were not kept.
func FuzzOutputs(f *testing.F) {
	for _, s := range forge.Samples() {
		frame := []byte(s.Frame(wire.Header{}))
		f.Add(frame, uint16(0))
		f.Add(frame[:len(frame)-3], uint16(3))
	}
	for _, kind := range []string{"\x08\x00\x45\x00\x00\x3c\x00\x00\x00\x00\x40\x06", "\x08\x06\x00\x01\x08\x00\x06\x04", "\x81\x00\x00\x01\x86\xdd\x60"} {
		f.Add([]byte(strings.Repeat("\x02", 12)+kind+strings.Repeat("\x50", 50)), uint16(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, missing uint16) {
		s := runt("a", "b", "")
		s.Data, s.Size = data, len(data)+int(missing)
		var line, object bytes.Buffer
		for _, out := range []capture.Output{capture.Lines(&line), capture.JSON(&object), capture.Pcapng(io.Discard)} {
			must.Get(play(out, capture.Options{Lossless: true}, watch.Batch{Frames: []trace.Sighting{s}}))
		}
		said := strings.TrimSuffix(line.String(), "\n") + strings.TrimSuffix(object.String(), "\n")
		if text.Printable(said) != said || !json.Valid(object.Bytes()) {
			t.Errorf("it was shown as %q", said)
		}
	})
}
