package packet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/nic"
)

// LongestMerged is the size of the longest frame that an interface makes by
// merging, with its offload header and a VLAN tag.
const LongestMerged = OffloadSize + nic.HeaderSize + tagBytes + math.MaxUint16

// Ethernet returns the named interface, if it carries Ethernet frames.
func Ethernet(name string) (*net.Interface, error) {
	iface, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	if len(iface.HardwareAddr) != len(nic.Addr{}) {
		return nil, fmt.Errorf("%s is not an Ethernet interface", name)
	}
	return iface, nil
}

// OpenDevice returns a socket on a real interface, whose ring receives the frames
// from addresses that start with the four bytes of prefix. While it is open, the
// interface takes frames for the nodes as well as for itself.
//
// The interface keeps its offloads, so every frame, in or out, has an offload
// header. Read the ring with PeekOffloaded.
func OpenDevice(ifindex int, prefix uint32, nodes []nic.Addr, g Geometry) (Socket, error) {
	s, err := Open()
	if err != nil {
		return s, err
	}
	// A real interface holds frames against the buffer until they have left.
	_ = s.set("SO_SNDBUFFORCE", unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, bufferBytes)
	err = s.addOffloadedRing(g)
	for _, node := range nodes {
		request := unix.PacketMreq{Ifindex: int32(ifindex), Type: unix.PACKET_MR_UNICAST, Alen: uint16(len(node))}
		copy(request.Address[:], node[:])
		if err == nil {
			err = os.NewSyscallError("PACKET_ADD_MEMBERSHIP", unix.SetsockoptPacketMreq(s.fd(), unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &request))
		}
	}
	if err == nil {
		err = s.set("PACKET_IGNORE_OUTGOING", unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1)
	}
	if err == nil {
		const sourceOffset = 6
		err = s.listen(ifindex, unix.ETH_P_ALL, require(unix.BPF_W, sourceOffset, prefix))
	}
	return s.closeOnError(err)
}

// bufferBytes is the size of a socket's buffer. Only the machine's root may force it past the limit that it has set.
const bufferBytes = 32 << 20

// OpenOffloadedRing is OpenRing for senders that may have their offloads on. Read a frame with Peek
// if the ring says that it is Finished, and otherwise with PeekOffloaded.
func OpenOffloadedRing(g Geometry) (Socket, error) {
	s, err := Open()
	if err != nil {
		return s, err
	}
	return s.closeOnError(s.addOffloadedRing(g))
}

// addOffloadedRing also makes the socket's buffer keep the frames that are too long for a slot.
func (s Socket) addOffloadedRing(g Geometry) error {
	_ = s.set("SO_RCVBUF", unix.SOL_SOCKET, unix.SO_RCVBUF, bufferBytes)
	_ = s.set("SO_RCVBUFFORCE", unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, bufferBytes)
	return errors.Join(s.UseOffloads(), s.set("PACKET_COPY_THRESH", unix.SOL_PACKET, unix.PACKET_COPY_THRESH, 1), s.addRing(g))
}

// Finished reports whether the next frame of a ring with offload headers is whole in its slot, and fit for a wire.
func (r *Ring) Finished() bool {
	front := r.front()
	return front.Snaplen == front.Len && Offloads(r.memory[int(r.head.Load())+int(front.Mac)-OffloadSize:]).finished()
}

// UseOffloads makes the socket expect an offload header ahead of each frame.
func (s Socket) UseOffloads() error {
	return s.set("PACKET_VNET_HDR", unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1)
}

// PeekOffloaded is Peek for a ring with offload headers, once for each
// frame. A frame that is too long for its slot waits in the socket, and is read
// into spare. Both results are nil if the socket had no room for it either.
func (r *Ring) PeekOffloaded(s Socket, spare []byte) (offloads, frame []byte) {
	front := r.front()
	size := OffloadSize + int(front.Len)
	buffer := spare // the frame and its offload header follow room for a tag
	switch {
	case front.Snaplen == front.Len:
		buffer = r.memory[int(r.head.Load())+int(front.Mac)-OffloadSize-tagBytes:]
	case front.Status&unix.TP_STATUS_COPY == 0:
		return nil, nil
	default:
		read, _, err := unix.Recvfrom(s.fd(), spare[tagBytes:], unix.MSG_DONTWAIT)
		if errors.Is(err, unix.ENETDOWN) { // an earlier error, which the socket reports ahead of the frame
			read, _, err = unix.Recvfrom(s.fd(), spare[tagBytes:], unix.MSG_DONTWAIT)
		}
		if err != nil || read != size {
			return nil, nil
		}
	}
	buffer = buffer[: tagBytes+size : tagBytes+size]
	if front.Status&unix.TP_STATUS_VLAN_VALID == 0 {
		return buffer[tagBytes:][:OffloadSize], buffer[tagBytes+OffloadSize:]
	}
	offloads, frame = buffer[:OffloadSize], buffer[OffloadSize:]
	copy(offloads, buffer[tagBytes:])
	front.insertTag(frame)
	// These fields of the header, hdr_len and csum_start, count from the start of the frame.
	for _, field := range [][]byte{offloads[2:], offloads[6:]} {
		if offset := binary.NativeEndian.Uint16(field); offset != 0 {
			binary.NativeEndian.PutUint16(field, offset+tagBytes)
		}
	}
	return offloads, frame
}
