package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/live/attach"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/raw"
	"github.com/vianet/vianet/sched"
)

const fullFrame = 1514

// A devicePair is the two ends of a forwarder under test. One thread drives both, so that it needs only
// one clock and leaves the other processor to the forwarder.
type devicePair struct {
	from, to nic.Device
	header   wire.Header
	out, in  [][]byte
}

// onPair makes an instrument whose arguments are SECONDS [NETNS NETNS]. The
// ends are eth0 of those namespaces, or else n1 and n2 of the default cluster.
func onPair(measure func(*devicePair, time.Duration) (readings, error)) func([]string) (readings, error) {
	return func(args []string) (readings, error) {
		span, err := parseSeconds(args[0])
		if err != nil {
			return nil, err
		}
		open, places := openInNode, []string{"n1", "n2"}
		if len(args) == 3 {
			open, places = openInNamespace, args[1:]
		}
		from, fromErr := open(places[0])
		to, toErr := open(places[1])
		if err := errors.Join(fromErr, toErr); err != nil {
			return nil, err
		}
		return measure(newDevicePair(from, to), span)
	}
}

func openInNode(node string) (nic.Device, error) {
	address, err := control.Locate("default")
	if err != nil {
		return nil, err
	}
	return attach.OpenDevice(address, control.PortRequest{Node: node})
}

// openInNamespace leaves the caller in the namespace.
func openInNamespace(path string) (nic.Device, error) {
	namespace, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	runtime.LockOSThread()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, os.NewSyscallError("setns", err)
	}
	return raw.Open("eth0", 1)
}

func newDevicePair(from, to nic.Device) *devicePair {
	end := func(d nic.Device) wire.Endpoint { return wire.Endpoint{Addr: d.Info().Addr, Port: d.Info().Port} }
	c := &devicePair{from: from, to: to, header: wire.Header{Src: end(from), Dst: end(to), Type: wire.Data, Conn: 1, Attempt: 1}}
	for range packet.Batch {
		c.out, c.in = append(c.out, make([]byte, fullFrame)), append(c.in, make([]byte, fullFrame))
	}
	return c
}

// resize sets the length of the frames to send. Numbering them makes their checksums wrong, but only a VI
// provider would check those.
func (c *devicePair) resize(size int) {
	for i := range c.out {
		c.out[i] = wire.Begin(c.out[i], &c.header)[:size].Seal()
	}
}

// send numbers and sends up to so many frames.
func (c *devicePair) send(frames int) (sent int, err error) {
	header := c.header
	for _, frame := range c.out[:frames] {
		wire.Begin(frame, &header)
		header.Seq++
	}
	sent, err = c.from.Send(c.out[:frames])
	c.header.Seq += wire.Seq(sent)
	return sent, err
}

// forward returns the most full frames a second that arrive. A flood would
// spend the processors on frames that are then lost, so it bounds those under
// way, and tries several bounds.
func (c *devicePair) forward(span time.Duration) (readings, error) {
	windows := []int{64, 128, 512, 2048}
	c.resize(fullFrame)
	r := readings{}
	for _, window := range windows {
		rate, err := c.rate(window, span/2)
		if err != nil {
			return nil, err
		}
		r[fmt.Sprint("window_", window)], r["per_second"] = rate, max(rate, r["per_second"])
	}
	if r["per_second"] == 0 {
		return nil, errors.New("no frame arrived")
	}
	return r, nil
}

func (c *devicePair) rate(window int, span time.Duration) (float64, error) {
	// After such a silence, whatever is under way counts as lost.
	const silence = 2 * time.Millisecond
	clock := sched.Real()
	began, first := clock.Now(), c.header.Seq
	settled, heard, arrived := first, began, 0
	for now := began; now.Sub(began) < span; now = clock.Now() {
		sent := 0
		if int(c.header.Seq-settled)+len(c.out) <= window {
			var err error
			if sent, err = c.send(len(c.out)); err != nil {
				return 0, err
			}
		}
		received, err := c.to.Receive(c.in)
		if err != nil {
			return 0, err
		}
		for _, frame := range c.in[:received] {
			if seq := wire.Frame(frame).Seq(); !seq.Before(first) {
				arrived++
				settled = max(settled, seq+1)
			}
		}
		switch {
		case received > 0:
			heard = now
		case now.Sub(heard) > silence:
			settled, heard = c.header.Seq, now
		case sent == 0:
			c.to.Wait(heard.Add(silence))
		}
	}
	return float64(arrived) / clock.Now().Sub(began).Seconds(), nil
}

// delay sends 10,000 small frames a second through a delay of 1 ms, and returns the error of that delay.
// The gaps vary, so that frames cannot synchronize with a timer.
func (c *devicePair) delay(span time.Duration) (readings, error) {
	const wanted, gap, timeout = time.Millisecond, 100 * time.Microsecond, time.Second
	c.resize(64)
	frames, random := max(1, int(span/gap)), rand.New(rand.NewPCG(1, 1))
	lateness := make([]time.Duration, 0, frames)
	began := time.Now()
	for due := gap; len(lateness) < frames; {
		if now := time.Since(began); now > due+timeout {
			return nil, fmt.Errorf("only %d of %d frames arrived", len(lateness), frames)
		} else if now >= due && int(c.header.Seq) < frames {
			binary.BigEndian.PutUint64(c.out[0][wire.HeaderSize:], uint64(now))
			if _, err := c.send(1); err != nil {
				return nil, err
			}
			due = now + gap/2 + time.Duration(random.Int64N(int64(gap)))
		}
		received, err := c.to.Receive(c.in)
		if err != nil {
			return nil, err
		}
		now := time.Since(began)
		for _, frame := range c.in[:received] {
			lateness = append(lateness, now-time.Duration(binary.BigEndian.Uint64(frame[wire.HeaderSize:]))-wanted)
		}
		// Sleeping would add this thread's own lateness. The forwarder may need this processor, though.
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
	return delayErrors(lateness), nil
}

// delayErrors counts an early frame as being as wrong as a late one.
func delayErrors(lateness []time.Duration) readings {
	var sizes []float64
	for _, late := range lateness {
		sizes = append(sizes, math.Abs(microseconds(late)))
	}
	slices.Sort(sizes)
	return readings{
		"earliest_us":  microseconds(slices.Min(lateness)),
		"error_p50_us": sizes[len(sizes)/2],
		"error_p99_us": sizes[len(sizes)*99/100],
	}
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
