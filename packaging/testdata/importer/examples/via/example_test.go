package via_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/vianet/vianet/nic/emu"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

// Two VIs of one loopback NIC connect, and one sends the other a message. In a
// cluster, package node opens the NIC, and the rest is the same. The helpers must
// and check stand for error handling.
func Example() {
	nic := must(via.Open(must(emu.NewLoopback(sched.Real(), 0).Open()), via.Config{}))
	defer nic.Close()
	attributes := via.VIAttributes{Reliability: via.ReliableDelivery}
	client, server := must(nic.NewVI(attributes, nil, nil)), must(nic.NewVI(attributes, nil, nil))

	// A receive must be posted before its message comes.
	inbox := must(nic.Register(make([]byte, 64), via.MemAttributes{}))
	check(server.PostRecv(&via.Descriptor{Segments: []via.Segment{inbox.Segment(0, 64)}}))

	go func() {
		must(client.Connect("", via.Address{Host: nic.Addr(), Discriminator: "greeter"}, via.Forever))
		outbox := must(nic.Register([]byte("hello"), via.MemAttributes{}))
		check(client.PostSend(&via.Descriptor{Segments: []via.Segment{outbox.Segment(0, 5)}}))
	}()
	request := must(nic.ConnectWait("greeter", via.Forever))
	check(request.Accept(server))

	received := must(server.RecvWait(via.Forever))
	fmt.Printf("%s\n", inbox.Bytes()[:received.Length])
	// Output: hello
}

// peers connects two VIs as equals. Their completions go to cq, if it is not nil.
func peers(nic *via.NIC, cq *via.CQ) (a, b *via.VI) {
	attributes := via.VIAttributes{Reliability: via.ReliableReception, RDMAWrite: true, RDMARead: true}
	a, b = must(nic.NewVI(attributes, cq, cq)), must(nic.NewVI(attributes, cq, cq))
	check(a.ConnectPeer("a", via.Address{Host: nic.Addr(), Discriminator: "b"}, time.Minute))
	check(b.ConnectPeer("b", via.Address{Host: nic.Addr(), Discriminator: "a"}, time.Minute))
	must(a.PeerWait())
	must(b.PeerWait())
	return a, b
}

func openLoopback() *via.NIC {
	return must(via.Open(must(emu.NewLoopback(sched.Real(), 0).Open()), via.Config{}))
}

// RDMA needs nothing of the target but its leave, and the address of its region.
func ExampleRegion_Remote() {
	nic := openLoopback()
	defer nic.Close()
	vi, _ := peers(nic, nil)
	window := must(nic.Register([]byte("hello, ....."), via.MemAttributes{RDMAWrite: true, RDMARead: true}))

	local := must(nic.Register(append([]byte("world"), make([]byte, 12)...), via.MemAttributes{}))
	check(vi.PostSend(&via.Descriptor{Op: via.OpWrite, Segments: []via.Segment{local.Segment(0, 5)}, Remote: window.Remote(7)}))
	check(vi.PostSend(&via.Descriptor{Op: via.OpRead, Segments: []via.Segment{local.Segment(5, 12)}, Remote: window.Remote(0)}))
	must(vi.SendWait(via.Forever))
	must(vi.SendWait(via.Forever))
	fmt.Printf("%s\n", local.Bytes()[5:])
	// Output: hello, world
}

func ExampleNewAtomic() {
	nic := openLoopback()
	defer nic.Close()
	vi, _ := peers(nic, nil)
	counter := must(nic.Register(make([]byte, 8), via.MemAttributes{RDMAWrite: true, RDMARead: true}))

	add := &via.Descriptor{Op: via.OpAtomic, Remote: counter.Remote(0), Atomic: via.NewAtomic(via.AtomicAdd, 1.5).Fetching()}
	for range 3 {
		check(vi.PostSend(add))
		old, _ := via.Fetched[float64](must(vi.SendWait(via.Forever)))
		fmt.Println(old)
	}
	// Output:
	// 0
	// 1.5
	// 3
}

func ExampleCQ() {
	nic := openLoopback()
	defer nic.Close()
	cq := must(nic.NewCQ(16))
	a, b := peers(nic, cq)

	check(b.PostRecv(&via.Descriptor{}))
	check(a.PostSend(&via.Descriptor{HasImmediate: true, Immediate: 42}))
	for range 2 {
		completion := must(cq.Wait(via.Forever))
		fmt.Println("receive:", completion.IsRecv, "immediate:", must(completion.Dequeue()).Immediate)
	}
	// Output:
	// receive: true immediate: 42
	// receive: false immediate: 42
}

// VIA has no flow control: a reliable connection does not survive a message that finds no receive.
func ExampleNIC_OnError() {
	nic := openLoopback()
	defer nic.Close()
	reported := make(chan *via.AsyncError, 2)
	check(nic.OnError(func(err *via.AsyncError) { reported <- err }))
	vi, _ := peers(nic, nil)

	check(vi.PostSend(&via.Descriptor{}))
	_, err := vi.SendWait(via.Forever)
	fmt.Println(errors.Is(err, via.ErrRemoteDescriptor))
	fmt.Println(<-reported)
	fmt.Println(<-reported)
	// Output:
	// true
	// via: a message found no receive posted
	// via: connection lost: the peer had no usable receive
}

// check and must are here so that this file can be copied into another module.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
