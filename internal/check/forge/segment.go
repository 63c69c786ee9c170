package forge

import (
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/trace"
)

// A Socket is one end of a TCP connection or a UDP flow.
type Socket struct {
	MAC nic.Addr
	netip.AddrPort
}

// A Segment is a TCP segment or, with no Flags, a UDP datagram.
type Segment struct {
	From, To Socket
	// VLAN is the frame's tag, or 0 for none.
	VLAN     uint16
	Flags    trace.Flags
	Seq, Ack uint32
	Payload  []byte
}

// Frame returns the segment as an Ethernet frame with right checksums.
func (s Segment) Frame() []byte {
	protocol, etherType := layers.IPProtocolTCP, layers.EthernetTypeIPv4
	var transport interface {
		gopacket.SerializableLayer
		SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
	} = &layers.TCP{
		SrcPort: layers.TCPPort(s.From.Port()), DstPort: layers.TCPPort(s.To.Port()), Seq: s.Seq, Ack: s.Ack,
		SYN: s.Flags&trace.SYN != 0, ACK: s.Flags&trace.ACK != 0, FIN: s.Flags&trace.FIN != 0, RST: s.Flags&trace.RST != 0,
	}
	if s.Flags == 0 {
		protocol, transport = layers.IPProtocolUDP, &layers.UDP{SrcPort: layers.UDPPort(s.From.Port()), DstPort: layers.UDPPort(s.To.Port())}
	}
	from, to := s.From.Addr().AsSlice(), s.To.Addr().AsSlice()
	var network interface {
		gopacket.SerializableLayer
		gopacket.NetworkLayer
	} = &layers.IPv4{Version: 4, TTL: 64, Protocol: protocol, SrcIP: from, DstIP: to}
	if s.From.Addr().Is6() {
		etherType, network = layers.EthernetTypeIPv6, &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: protocol, SrcIP: from, DstIP: to}
	}
	ethernet := &layers.Ethernet{SrcMAC: s.From.MAC[:], DstMAC: s.To.MAC[:], EthernetType: etherType}
	all := []gopacket.SerializableLayer{ethernet}
	if s.VLAN != 0 {
		ethernet.EthernetType, all = layers.EthernetTypeDot1Q, append(all, &layers.Dot1Q{VLANIdentifier: s.VLAN, Type: etherType})
	}
	must.Do(transport.SetNetworkLayerForChecksum(network))
	buffer := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	must.Do(gopacket.SerializeLayers(buffer, options, append(all, network, transport, gopacket.Payload(s.Payload))...))
	return buffer.Bytes()
}
