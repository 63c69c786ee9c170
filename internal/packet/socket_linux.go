package packet

import (
	"encoding/binary"
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/via/wire"
)

// Socket is a packet socket. Go's poller does not watch it, since that would
// cost every frame a wake-up.
type Socket struct{ *os.File }

// Open returns a socket, in the calling thread's network namespace, that can
// send at once and receives nothing until it is bound.
func Open() (Socket, error) {
	// With a protocol here, each later step would wait for an RCU grace period.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return Socket{}, os.NewSyscallError("packet socket", err)
	}
	s := Socket{os.NewFile(uintptr(fd), "packet socket")}
	// The kernel cuts this down to the most that it allows.
	return s.unless(os.NewSyscallError("SO_SNDBUF", unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, math.MaxInt32)))
}

// OpenRing is Open with a receive ring. Opening and closing one each take
// milliseconds of waiting, so many are best handled concurrently.
func OpenRing(g Geometry) (Socket, error) {
	s, err := Open()
	if err != nil {
		return s, err
	}
	return s.unless(os.NewSyscallError("packet ring", errors.Join(
		unix.SetsockoptInt(s.fd(), unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V2),
		unix.SetsockoptTpacketReq(s.fd(), unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq{
			Block_size: blockBytes,
			Block_nr:   uint32(g.blocks()),
			Frame_size: uint32(g.slotBytes()),
			Frame_nr:   uint32(g.blocks() * g.slotsPerBlock()),
		}))))
}

// OpenPort returns a socket on one interface whose ring receives the VI frames
// for one port. Bound to an ethertype, it never sees outgoing frames. It does
// not bypass the qdisc, as that would hide its own frames from tcpdump.
func OpenPort(ifindex int, port uint16, g Geometry) (Socket, error) {
	s, err := OpenRing(g)
	if err != nil {
		return s, err
	}
	err = s.attach(unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_ABS, K: wire.DstPortOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(port), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: math.MaxUint32},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	})
	if err == nil {
		err = s.bind(ifindex, wire.EtherType)
	}
	return s.unless(err)
}

// Share makes sockets receive every frame that reaches their namespace: the
// interface with index first+i goes to the socket at i modulo their number.
func Share(sockets []Socket, first int) error {
	// The offset SKF_AD_OFF + SKF_AD_IFINDEX, which loads the interface's index.
	const loadIfindex = 1<<32 - 0x1000 + 8
	for _, s := range sockets {
		if err := s.bind(0, unix.ETH_P_ALL); err != nil {
			return err
		}
		if err := unix.SetsockoptInt(s.fd(), unix.SOL_PACKET, unix.PACKET_FANOUT, unix.PACKET_FANOUT_CBPF<<16); err != nil {
			return os.NewSyscallError("PACKET_FANOUT", err)
		}
	}
	return sockets[0].attach(unix.SOL_PACKET, unix.PACKET_FANOUT_DATA, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: loadIfindex},
		{Code: unix.BPF_ALU | unix.BPF_SUB | unix.BPF_K, K: uint32(first)},
		{Code: unix.BPF_RET | unix.BPF_A},
	})
}

// Bypass sends the socket's frames past the qdisc and all taps.
func (s Socket) Bypass() error {
	return os.NewSyscallError("PACKET_QDISC_BYPASS", unix.SetsockoptInt(s.fd(), unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1))
}

// Counts returns how many frames the ring has taken, and how many it had no
// room for, since the last call. Both wrap at 2^32.
func (s Socket) Counts() (taken, dropped uint32, err error) {
	stats, err := unix.GetsockoptTpacketStats(s.fd(), unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return 0, 0, os.NewSyscallError("PACKET_STATISTICS", err)
	}
	return stats.Packets - stats.Drops, stats.Drops, nil
}

func (s Socket) fd() int { return int(s.Fd()) }

// unless returns s, or closes it and returns err.
func (s Socket) unless(err error) (Socket, error) {
	if err != nil {
		return Socket{}, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s Socket) bind(ifindex int, ethertype uint16) error {
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, ethertype))
	return os.NewSyscallError("bind", unix.Bind(s.fd(), &unix.SockaddrLinklayer{Ifindex: ifindex, Protocol: protocol}))
}

func (s Socket) attach(level, option int, program []unix.SockFilter) error {
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	return os.NewSyscallError("packet filter", unix.SetsockoptSockFprog(s.fd(), level, option, &filter))
}
