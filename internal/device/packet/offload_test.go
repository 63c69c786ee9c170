package packet

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

const segmentBytes = 101

// wireFrame returns a frame as gopacket builds it, with the given part of a stream.
func wireFrame(t testing.TB, tunnel bool, index int, last bool, payload []byte) []byte {
	ethernet := &layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: bytes.Repeat([]byte{2}, 6), EthernetType: layers.EthernetTypeIPv4}
	ip := func(protocol layers.IPProtocol) *layers.IPv4 {
		return &layers.IPv4{Version: 4, Id: uint16(7 + index), Protocol: protocol, SrcIP: net.IP{10, 0, 0, 1}, DstIP: net.IP{10, 0, 0, 2}}
	}
	tcp, udp := &layers.TCP{Seq: uint32(index*segmentBytes) - 150, ACK: true, FIN: last, PSH: last}, &layers.UDP{DstPort: 4789}
	all := []gopacket.SerializableLayer{ethernet, ip(layers.IPProtocolTCP), tcp, gopacket.Payload(payload)}
	if tunnel {
		all = slices.Insert(all, 0, []gopacket.SerializableLayer{ethernet, ip(layers.IPProtocolUDP), udp, &layers.VXLAN{}}...)
	}
	_, _ = tcp.SetNetworkLayerForChecksum(ip(0)), udp.SetNetworkLayerForChecksum(ip(0)) // they fail only for other layers than IP
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, all...); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

// offloaded returns one large segment, as the kernel hands it to a NIC.
func offloaded(t testing.TB, tunnel bool, payload []byte) (Offloads, []byte) {
	frame := wireFrame(t, tunnel, 0, true, payload)
	leavePseudoHeader := func(at, offset, protocol int) {
		be.PutUint16(frame[at+offset:], fold(uint64(sum(frame[at-8:at]))+uint64(protocol+len(frame)-at)))
	}
	transport := len(frame) - len(payload) - tcpBytes
	leavePseudoHeader(transport, tcpChecksum, 6)
	if tunnel {
		leavePseudoHeader(14+ipv4Bytes, udpChecksum, 17)
	}
	o := Offloads{needsChecksum, gsoTCPv4, 0, 0}
	for _, field := range []int{segmentBytes, transport, tcpChecksum} {
		o = binary.NativeEndian.AppendUint16(o, uint16(field))
	}
	return o, frame
}

func TestFinishedSegmentsAreThoseOfTheWire(t *testing.T) {
	payload := bytes.Repeat([]byte("\xff\xfe some text"), 30)
	parts := slices.Collect(slices.Chunk(payload, segmentBytes))
	for tag, tunnel := range map[string]bool{"": true, "\x81\x00\x00\x05": false} {
		o, frame := offloaded(t, tunnel, payload)
		frame = slices.Insert(frame, addressBytes, []byte(tag)...)
		binary.NativeEndian.PutUint16(o[6:], uint16(o.transport()+len(tag)))
		i := 0
		sent := new(Finisher).Finish(o, frame, func(got []byte) {
			want := slices.Insert(wireFrame(t, tunnel, i, i == len(parts)-1, parts[i]), addressBytes, []byte(tag)...)
			if !bytes.Equal(got, want) {
				t.Errorf("segment %d is\n%x, want\n%x", i, got, want)
			}
			i++
		})
		if sent != len(parts) {
			t.Errorf("sent %d segments, want %d", sent, len(parts))
		}
	}
}

func FuzzFinish(f *testing.F) {
	for _, tunnel := range []bool{false, true} {
		o, frame := offloaded(f, tunnel, make([]byte, 250))
		f.Add(slices.Concat([]byte(o), frame))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < OffloadSize {
			return
		}
		new(Finisher).Finish(data[:OffloadSize], data[OffloadSize:], func(segment []byte) {
			if len(segment) > len(data)-OffloadSize {
				t.Errorf("a segment has %d bytes, which is more than the whole", len(segment))
			}
		})
	})
}
