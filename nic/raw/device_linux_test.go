package raw_test

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/raw"
	"github.com/vianet/vianet/sched"
)

func TestMain(m *testing.M) {
	cluster.Init()
	os.Exit(m.Run())
}

// cable joins two new interfaces, "left" and "right", and opens port 1 of each.
func cable(t *testing.T, mtu int) (left, right nic.Device) {
	t.Helper()
	layCable(t, mtu)
	return open(t, "left", 1), open(t, "right", 1)
}

func layCable(t *testing.T, mtu int) {
	t.Helper()
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MTU = "left", mtu
	veth := netlink.NewVeth(attributes)
	veth.PeerName = "right"
	testenv.Must(t, netlink.LinkAdd(veth))
	setLink(t, "right", netlink.LinkSetUp)
	setLink(t, "left", netlink.LinkSetUp) // the end that comes up last can send at once
}

func setLink(t *testing.T, name string, set func(netlink.Link) error) {
	t.Helper()
	link, err := netlink.LinkByName(name)
	testenv.Must(t, err)
	testenv.Must(t, set(link))
}

func open(t *testing.T, name string, port uint16) nic.Device {
	t.Helper()
	device, err := raw.Open(name, port)
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, device.Close()) })
	return device
}

func TestBurstsArriveWholeAsTheRingWraps(t *testing.T) {
	if !testenv.InNode(t) {
		return
	}
	left, right := cable(t, 1500)
	burst := testenv.Frames(left.Info(), right.Info(), 8192)
	for range 3 {
		testenv.Send(t, left, burst)
		testenv.Expect(t, right, burst)
	}
}

func TestOnlyIncomingFramesForThePortArrive(t *testing.T) {
	if !testenv.InNode(t) {
		return
	}
	left, right := cable(t, 9000)
	other, sibling := open(t, "right", 0x0100), open(t, "left", 1)
	forRight, forOther := testenv.Frames(left.Info(), right.Info(), 3), testenv.Frames(left.Info(), other.Info(), 2)
	notVI := testenv.Frames(left.Info(), right.Info(), 1)
	notVI[0][13]++
	for _, frames := range [][][]byte{notVI, forOther, forRight} {
		testenv.Send(t, left, frames)
	}
	testenv.Expect(t, right, forRight)
	testenv.Expect(t, other, forOther)
	testenv.Expect(t, sibling, nil)
}

func TestWaitEndsOnFrameWakeOrDeadline(t *testing.T) {
	if !testenv.InNode(t) {
		return
	}
	left, right := cable(t, 1500)
	ends := func(cause string, deadline sched.Time, trigger func()) {
		t.Helper()
		ended := make(chan struct{})
		go func() {
			right.Wait(deadline)
			close(ended)
		}()
		trigger()
		select {
		case <-ended:
		case <-time.After(testenv.Timeout):
			t.Fatal("Wait did not end on", cause)
		}
	}
	right.Wake()
	ends("an earlier Wake", sched.Never, func() {})
	ends("its deadline", sched.Real().Now().Add(2*time.Millisecond), func() {})
	// These fall before, within and after the change from polling to sleeping.
	for pause := time.Duration(0); pause < 200*time.Microsecond; pause += time.Microsecond {
		ends("Wake", sched.Never, func() {
			for start := time.Now(); time.Since(start) < pause; {
				sched.Real().Yield()
			}
			right.Wake()
		})
	}
	right.Wait(0) // takes a Wake that came after an early return
	ends("a frame", sched.Never, func() {
		time.Sleep(2 * time.Millisecond)
		testenv.Send(t, left, testenv.Frames(left.Info(), right.Info(), 1))
	})
}

func TestIdleDeviceSleepsEvenWhenItsLinkIsDown(t *testing.T) {
	if !testenv.InNode(t) {
		return
	}
	left, right := cable(t, 1500)
	setLink(t, "left", netlink.LinkSetDown)
	const idle = 200 * time.Millisecond
	runtime.LockOSThread() // so that the collector's threads do not count
	defer runtime.UnlockOSThread()
	before := processorTime(t)
	for deadline := sched.Real().Now().Add(idle); sched.Real().Now() < deadline; {
		left.Wait(deadline)
	}
	if used := processorTime(t) - before; used > idle/10 {
		t.Errorf("used %v of processor time to wait %v", used, idle)
	}

	frames := testenv.Frames(left.Info(), right.Info(), 4)
	testenv.Send(t, left, frames[:2]) // lost, and the device lives on
	setLink(t, "left", netlink.LinkSetUp)
	testenv.Send(t, left, frames[2:])
	testenv.Expect(t, right, frames[2:])

	setLink(t, "left", netlink.LinkDel)
	if _, err := left.Send(frames); err == nil {
		t.Error("sent on an interface that has gone")
	}
}

func processorTime(t *testing.T) time.Duration {
	var now unix.Timespec
	testenv.Must(t, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

func TestDataPathAllocatesNothing(t *testing.T) {
	if !testenv.InNode(t) {
		return
	}
	left, right := cable(t, 1500)
	testenv.ExpectNoAllocations(t, left, right)
}

func TestOpenRefuses(t *testing.T) {
	if !testenv.InNode(t) {
		return
	}
	for _, c := range []struct {
		name string
		port uint16
		want string
	}{{"absent0", 1, "no such network interface"}, {"lo", 1, "not an Ethernet interface"}, {"eth0", 0, "agent"}} {
		if _, err := raw.Open(c.name, c.port); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("port %d of %s: got %v, want %q", c.port, c.name, err, c.want)
		}
	}
}
