// Package capture decodes frames, and writes those of a cluster or of a scenario's runs
// as text, JSON or pcapng. docs/capture.md describes the files.
package capture

import (
	"fmt"
	"net"
	"strings"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/trace"
)

// A Field is one decoded field of a header. Its text is safe to print.
type Field struct{ Layer, Name, Value string }

// Fields decodes a frame from the Ethernet header inwards, until a header is cut
// short or malformed.
func Fields(s *trace.Sighting) []Field { return decode(s).fields }

// Summary says on one line what a frame holds, and leaves out its nodes, time and fate.
func Summary(s *trace.Sighting) string { return decode(s).summary }

// decoding is what is known of a frame so far. Each layer replaces the summary
// of the one around it.
type decoding struct {
	summary string
	layer   string
	fields  []Field
	size    int // of the whole frame, however much was captured
}

func (d *decoding) add(name, value string) { d.fields = append(d.fields, Field{d.layer, name, value}) }

func (d *decoding) number(name string, value uint64) { d.add(name, fmt.Sprint(value)) }
func (d *decoding) flag(name string, value bool)     { d.add(name, fmt.Sprint(value)) }

func decode(s *trace.Sighting) *decoding {
	d := &decoding{summary: "runt", size: s.Size}
	for _, layer := range gopacket.NewPacket(s.Data, layers.LayerTypeEthernet, gopacket.NoCopy).Layers() {
		if len(layer.LayerContents()) == 0 {
			break // gopacket may list a layer that it failed to decode
		}
		switch l := layer.(type) {
		case *layers.Ethernet:
			if d.layer == "" { // and not in a tunnel
				d.ethernet(l)
			}
		case *viLayer:
			d.vi(l)
		case *layers.Dot1Q:
			d.layer = "vlan"
			d.number("id", uint64(l.VLANIdentifier))
		case *layers.ARP:
			d.arp(l)
		case *layers.IPv4:
			d.ipv4(l)
		case *layers.IPv6:
			d.layer, d.summary = "ipv6", "ipv6 "+strings.ToLower(l.NextHeader.String())
			d.add("source", l.SrcIP.String())
			d.add("destination", l.DstIP.String())
		case *layers.ICMPv4:
			d.icmp(l)
		case *layers.TCP:
			d.tcp(l, len(l.Payload)+s.Size-len(s.Data))
			return d
		case *layers.UDP:
			d.udp(l)
			return d
		}
	}
	return d
}

func (d *decoding) ethernet(l *layers.Ethernet) {
	etherType := fmt.Sprintf("%#04x", be.Uint16(l.Contents[nic.HeaderSize-2:])) // l has no type for a length
	d.layer, d.summary = "ethernet", "ethertype "+etherType
	d.add("destination", l.DstMAC.String())
	d.add("source", l.SrcMAC.String())
	d.add("type", etherType)
	if l.EthernetType == wire.EtherType { // for a frame with no whole VI header
		d.summary = "via"
		if d.size < wire.HeaderSize {
			d.summary = "via, malformed"
		}
	}
}

func (d *decoding) arp(l *layers.ARP) {
	sender, target := net.IP(l.SourceProtAddress), net.IP(l.DstProtAddress)
	d.layer, d.summary = "arp", fmt.Sprintf("arp who has %v", target)
	if l.Operation == layers.ARPReply {
		d.summary = fmt.Sprintf("arp %v is at %v", sender, net.HardwareAddr(l.SourceHwAddress))
	}
	d.number("operation", uint64(l.Operation))
	d.add("sender", sender.String())
	d.add("target", target.String())
}

func (d *decoding) ipv4(l *layers.IPv4) {
	d.layer, d.summary = "ip", fmt.Sprintf("ip protocol %d", l.Protocol)
	if l.FragOffset != 0 || l.Flags&layers.IPv4MoreFragments != 0 {
		d.summary = fmt.Sprintf("ip fragment of %d at %d", l.Id, 8*int(l.FragOffset))
	}
	d.add("source", l.SrcIP.String())
	d.add("destination", l.DstIP.String())
	d.number("protocol", uint64(l.Protocol))
	d.number("length", uint64(l.Length))
	d.number("id", uint64(l.Id))
	d.number("fragment offset", 8*uint64(l.FragOffset))
	d.number("time to live", uint64(l.TTL))
}

func (d *decoding) icmp(l *layers.ICMPv4) {
	d.layer, d.summary = "icmp", "icmp "+l.TypeCode.String()
	d.number("type", uint64(l.TypeCode.Type()))
	d.number("code", uint64(l.TypeCode.Code()))
	if kind, isEcho := echoes[l.TypeCode.Type()]; isEcho {
		d.summary = fmt.Sprintf("icmp echo %s id %d seq %d", kind, l.Id, l.Seq)
		d.number("id", uint64(l.Id))
		d.number("seq", uint64(l.Seq))
	}
}

var echoes = map[uint8]string{layers.ICMPv4TypeEchoRequest: "request", layers.ICMPv4TypeEchoReply: "reply"}

func (d *decoding) tcp(l *layers.TCP, payload int) {
	var set []string
	for i, on := range []bool{l.SYN, l.FIN, l.RST, l.PSH, l.ACK, l.URG, l.ECE, l.CWR} {
		if on {
			set = append(set, [...]string{"SYN", "FIN", "RST", "PSH", "ACK", "URG", "ECE", "CWR"}[i])
		}
	}
	flags := strings.Join(set, ",")
	d.layer, d.summary = "tcp", fmt.Sprintf("tcp %d > %d [%s] seq %d ack %d, %d bytes", l.SrcPort, l.DstPort, flags, l.Seq, l.Ack, payload)
	d.number("source port", uint64(l.SrcPort))
	d.number("destination port", uint64(l.DstPort))
	d.number("seq", uint64(l.Seq))
	d.number("ack", uint64(l.Ack))
	d.add("flags", flags)
	d.number("window", uint64(l.Window))
	d.number("payload length", uint64(payload))
}

func (d *decoding) udp(l *layers.UDP) {
	payload := max(0, int(l.Length)-len(l.Contents))
	d.layer, d.summary = "udp", fmt.Sprintf("udp %d > %d, %d bytes", l.SrcPort, l.DstPort, payload)
	d.number("source port", uint64(l.SrcPort))
	d.number("destination port", uint64(l.DstPort))
	d.number("payload length", uint64(payload))
}
