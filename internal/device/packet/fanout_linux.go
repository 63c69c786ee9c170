package packet

import "golang.org/x/sys/unix"

// Fanout makes sockets receive, between them, every frame that reaches their
// namespace. Follow it with Steer.
func Fanout(sockets []Socket) error {
	for _, s := range sockets {
		if err := s.bind(0, unix.ETH_P_ALL); err != nil {
			return err
		}
		if err := s.set("PACKET_FANOUT", unix.SOL_PACKET, unix.PACKET_FANOUT, unix.PACKET_FANOUT_CBPF<<16); err != nil {
			return err
		}
	}
	return nil
}

// Steer divides frames among the sockets that s is in a Fanout with. The interface
// with index first+i goes to the socket at i modulo common, except that the one
// with i == apart[k] goes to the socket at common+k. Any but the first call takes
// milliseconds, and returns once no frame can still go the old way.
func (s Socket) Steer(first, common int, apart []int) error {
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: loadIfindex},
		{Code: unix.BPF_ALU | unix.BPF_SUB | unix.BPF_K, K: uint32(first)},
	}
	for k, i := range apart {
		if i >= 0 {
			program = append(program,
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(i), Jf: 1},
				unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: uint32(common + k)})
		}
	}
	return s.attach(unix.SOL_PACKET, unix.PACKET_FANOUT_DATA, append(program,
		unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_MOD | unix.BPF_K, K: uint32(common)},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_A}))
}
