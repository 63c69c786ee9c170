package via_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/vianet/vianet/via"
)

const lag = 100 * time.Microsecond

// tornWrite posts a write with immediate data, and returns when its last bytes have landed.
func tornWrite(w *world, from, to *end, size int) (data []byte, target *via.Region, write, receive *via.Descriptor) {
	data, target, receive = noise(1, size), to.region(make([]byte, size)), &via.Descriptor{}
	write = from.over(data)
	write.Op, write.Remote, write.HasImmediate = via.OpWrite, target.Remote(0), true
	check(to.PostRecv(receive))
	check(from.PostSend(write))
	for !bytes.HasSuffix(target.Bytes(), data[size-8:]) {
		w.Yield()
	}
	return data, target, write, receive
}

func TestPlacementLagPlacesTheMiddleLast(t *testing.T) {
	for _, level := range []via.Reliability{via.Unreliable, via.ReliableDelivery} {
		for _, size := range []int{17, 64, 10_003} {
			simulate(t, withRules(), func(w *world) {
				from, to := w.pair(level, via.Config{PlacementLag: lag})
				data, target, write, receive := tornWrite(w, from, to, size)
				ends := bytes.Clone(data)
				clear(ends[8 : size-8])
				w.Sleep(lag / 2)
				want("only the ends are there", bytes.Equal(target.Bytes(), ends), true)
				want("the receive is done", receive.Done(), false)
				want("the write is done", write.Done(), level == via.Unreliable)

				want("length", must(to.RecvWait(lag)).Length, size)
				want("intact", bytes.Equal(target.Bytes(), data), true)
				must(from.SendWait(lag))
			})
		}
	}
}

func TestPlacementLagEndsBeforeWhatDependsOnTheWrite(t *testing.T) {
	for name, next := range map[string]func(from, to *end, target *via.Region){
		"deregister": func(_, _ *end, target *via.Region) { check(target.Deregister()) },
		"disconnect": func(_, to *end, _ *via.Region) { check(to.Disconnect()) },
		"a later send": func(from, to *end, _ *via.Region) {
			check(to.PostRecv(&via.Descriptor{}))
			check(from.PostSend(&via.Descriptor{}))
			must(to.RecvWait(lag / 2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, withRules(), func(w *world) {
				from, to := w.pair(via.ReliableReception, via.Config{PlacementLag: lag})
				data, target, _, receive := tornWrite(w, from, to, 64)
				next(from, to, target)
				want("intact", bytes.Equal(target.Bytes(), data), true)
				want("received", receive.Done() && receive.Err() == nil, true)
				must(from.SendWait(via.Forever))
			})
		})
	}
}

func TestPlacementLagSparesWritesWithinAHost(t *testing.T) {
	simulate(t, withRules(), func(w *world) {
		config := via.Config{PlacementLag: lag}
		from, to := w.open(0, via.ReliableDelivery, config), w.open(0, via.ReliableDelivery, config)
		w.connect(from, to)
		data, target, _, _ := tornWrite(w, from, to, 64)
		want("intact", bytes.Equal(target.Bytes(), data), true)
	})
}
