package packet

import "golang.org/x/sys/unix"

// Carrier makes sending fail while a socket's interface has no carrier. The qdisc
// of such an interface discards frames and reports success, so for that time the
// socket bypasses it. The kernel then checks the carrier for each frame, so frames
// still go out if the carrier is back before the interface's flags show it.
type Carrier struct {
	socket    Socket
	request   *unix.Ifreq
	bypassing bool
}

// NewCarrier returns the Carrier of a socket that is bound to the named interface.
func NewCarrier(s Socket, name string) (*Carrier, error) {
	request, err := unix.NewIfreq(name)
	return &Carrier{socket: s, request: request}, err
}

// Check must be called just before each batch. The kernel looks for the interface in the
// socket's network namespace, which need not be the caller's.
func (c *Carrier) Check() {
	// It fails if the interface has gone, and then so does sending.
	lost := unix.IoctlIfreq(c.socket.fd(), unix.SIOCGIFFLAGS, c.request) == nil && c.request.Uint16()&unix.IFF_RUNNING == 0
	if lost == c.bypassing {
		return
	}
	value := 0
	if lost {
		value = 1
	}
	if c.socket.set("PACKET_QDISC_BYPASS", unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, value) == nil {
		c.bypassing = lost
	}
}
