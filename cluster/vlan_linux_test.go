package cluster_test

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/device/packet"
)

// The fabric hands a node back what it sends to its own address.
func TestFramesKeepTheirVLANTags(t *testing.T) {
	t.Parallel()
	if !testenv.InNode(t) {
		return
	}
	link, err := net.InterfaceByName("eth0")
	must(t, err)
	g := packet.Geometry{MTU: link.MTU, Frames: 16}
	socket, err := packet.OpenRing(g)
	must(t, err)
	defer socket.Close()
	ring, err := packet.Map(socket, g)
	must(t, err)
	defer ring.Close()
	fd, all := int(socket.Fd()), binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	must(t, unix.Bind(fd, &unix.SockaddrLinklayer{Ifindex: link.Index, Protocol: all}))
	for _, tags := range []string{"\x81\x00\xa0\x05", "", "\x81\x00\x00\x00", "\x88\xa8\x00\x07\x81\x00\x00\x05"} {
		sent := slices.Concat(link.HardwareAddr, link.HardwareAddr, []byte(tags+"\x88\xb6"), bytes.Repeat([]byte("x"), 60))
		_, err := unix.Write(fd, sent)
		must(t, err)
		testenv.Eventually(t, "the frame is back", ring.Ready)
		for range 2 {
			if got, _ := ring.Peek(); !bytes.Equal(got, sent) {
				t.Errorf("sent %x, and got %x", sent, got)
			}
		}
		ring.Pop()
	}
}
