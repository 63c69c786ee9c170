package flows

import (
	"encoding/binary"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
)

// Describe reads the headers of a frame whose From and To are set. It returns the
// key by which switches choose among equal paths.
func (f *Frame) Describe(data []byte) (pathKey uint64) {
	f.Size = len(data)
	whole := true
	if frame, isVI := wire.Parse(data); isVI {
		f.Protocol, f.Type, f.Seq, f.Attempt = VIA, faults.Type(frame.Type()), faults.Seq(frame.Seq()), frame.Attempt()
		f.FromPort, f.ToPort = frame.Src().Port, frame.Dst().Port
	} else if len(data) >= nic.HeaderSize {
		f.Protocol = Protocol(binary.BigEndian.Uint16(data[nic.HeaderSize-2:])) << 8
		if f.Protocol == IPv4 {
			whole = describeIPv4(f, data[nic.HeaderSize:])
		}
	}
	pathKey = uint64(f.From)<<48 | uint64(f.To)<<32
	if whole { // only the first fragment has ports, and all must go the same way
		pathKey |= uint64(f.FromPort)<<16 | uint64(f.ToPort)
	}
	return pathKey
}

// describeIPv4 reports whether the datagram is whole, rather than a fragment.
func describeIPv4(d *Frame, ip []byte) (whole bool) {
	const (
		minHeader     = 20
		moreFragments = 0x2000
		offsetMask    = 0x1FFF
	)
	if len(ip) < minHeader {
		return true
	}
	d.Protocol |= Protocol(ip[9])
	header, fragment := 4*int(ip[0]&0xF), binary.BigEndian.Uint16(ip[6:])
	hasPorts := d.Protocol == TCP || d.Protocol == UDP
	if hasPorts && fragment&offsetMask == 0 && header >= minHeader && len(ip) >= header+4 {
		d.FromPort, d.ToPort = binary.BigEndian.Uint16(ip[header:]), binary.BigEndian.Uint16(ip[header+2:])
	}
	return fragment&(moreFragments|offsetMask) == 0
}
