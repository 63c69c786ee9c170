package testenv

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/sched"
)

// Frames returns so many data frames of the full MTU, numbered from 0, from one
// handle to another.
func Frames(from, to nic.Info, count int) [][]byte {
	frames := make([][]byte, count)
	for i := range frames {
		buffer := make([]byte, nic.HeaderSize+from.MTU)
		wire.Begin(buffer, &wire.Header{
			Dst:  wire.Endpoint{Addr: to.Addr, Port: to.Port},
			Src:  wire.Endpoint{Addr: from.Addr, Port: from.Port},
			Type: wire.Data, Conn: 2, Seq: wire.Seq(i), Attempt: 1,
		})
		frames[i] = wire.Frame(buffer).Seal()
	}
	return frames
}

// Send sends all the frames.
func Send(t testing.TB, device nic.Device, frames [][]byte) {
	t.Helper()
	for deadline := sched.Real().Now().Add(Timeout); ; device.Wait(deadline) {
		sent, err := device.Send(frames)
		Must(t, err)
		frames = frames[sent:]
		if len(frames) == 0 {
			return
		}
		if sched.Real().Now() > deadline {
			t.Fatalf("%d frames were never taken", len(frames))
		}
	}
}

// Receive waits for at least so many frames, and returns all that have come.
func Receive(t testing.TB, device nic.Device, least int) (frames [][]byte) {
	t.Helper()
	for deadline := sched.Real().Now().Add(Timeout); ; {
		buffer := [][]byte{make([]byte, nic.HeaderSize+device.Info().MTU)}
		received, err := device.Receive(buffer)
		Must(t, err)
		switch {
		case received > 0:
			frames = append(frames, buffer[0])
		case len(frames) >= least:
			return frames
		case sched.Real().Now() > deadline:
			t.Fatalf("%d of %d frames came", len(frames), least)
		default:
			device.Wait(deadline)
		}
	}
}

// Expect waits for exactly these frames, in order.
func Expect(t testing.TB, device nic.Device, want [][]byte) {
	t.Helper()
	if got := Receive(t, device, len(want)); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("the %d frames that came are not the %d that were sent", len(got), len(want))
	}
}

// ExpectNoAllocations fails if sending, waiting or receiving allocates.
func ExpectNoAllocations(t testing.TB, from, to nic.Device) {
	t.Helper()
	frames, buffers := Frames(from.Info(), to.Info(), 8), Frames(from.Info(), to.Info(), 8)
	received := 0
	allocations := testing.AllocsPerRun(99, func() {
		_, _ = from.Send(frames)
		to.Wait(sched.Real().Now().Add(time.Second))
		n, _ := to.Receive(buffers)
		received += n
		to.Wait(sched.Real().Now().Add(300 * time.Microsecond))
	})
	if allocations > 0 || received == 0 {
		t.Errorf("%v allocations a round, for %d frames in all", allocations, received)
	}
}
