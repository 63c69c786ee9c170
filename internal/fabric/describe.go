package fabric

import (
	"encoding/binary"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
)

// describe reads what rules and routes need from the frame's headers.
func (p *packet) describe() {
	d := &p.frame
	d.Size = len(p.data)
	whole := true
	if frame, isVI := wire.Parse(p.data); isVI {
		d.Protocol, d.Type, d.Seq, d.Attempt = faults.ProtocolVIA, frame.Type(), frame.Seq(), frame.Attempt()
		d.FromPort, d.ToPort = frame.Src().Port, frame.Dst().Port
	} else if len(p.data) >= nic.HeaderSize {
		d.Protocol = faults.Protocol(binary.BigEndian.Uint16(p.data[nic.HeaderSize-2:])) << 8
		if d.Protocol == faults.ProtocolIPv4 {
			whole = describeIPv4(d, p.data[nic.HeaderSize:])
		}
	}
	p.flow = uint64(d.From)<<48 | uint64(d.To)<<32
	if whole { // only the first fragment has ports, and all must go the same way
		p.flow |= uint64(d.FromPort)<<16 | uint64(d.ToPort)
	}
}

// describeIPv4 reports whether the datagram is whole, rather than a fragment.
func describeIPv4(d *faults.Frame, ip []byte) (whole bool) {
	const (
		minHeader     = 20
		moreFragments = 0x2000
		offsetMask    = 0x1FFF
	)
	if len(ip) < minHeader {
		return true
	}
	d.Protocol |= faults.Protocol(ip[9])
	header, fragment := 4*int(ip[0]&0xF), binary.BigEndian.Uint16(ip[6:])
	hasPorts := d.Protocol == faults.ProtocolTCP || d.Protocol == faults.ProtocolUDP
	if hasPorts && fragment&offsetMask == 0 && header >= minHeader && len(ip) >= header+4 {
		d.FromPort, d.ToPort = binary.BigEndian.Uint16(ip[header:]), binary.BigEndian.Uint16(ip[header+2:])
	}
	return fragment&(moreFragments|offsetMask) == 0
}
