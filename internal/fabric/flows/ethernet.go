package flows

import (
	"bytes"

	"github.com/vianet/vianet/nic"
)

// OuterTag returns the VLAN of a frame's first tag, and the tag's size. Both are 0 if it has none.
func OuterTag(data []byte) (vlan uint16, size int) {
	const vlanMask = 0xFFF
	if len(data) < nic.HeaderSize+tagSize {
		return 0, 0
	}
	if etherType := be.Uint16(data[nic.HeaderSize-2:]); etherType != etherTypeVLAN && etherType != etherTypeQinQ {
		return 0, 0
	}
	return be.Uint16(data[nic.HeaderSize:]) & vlanMask, tagSize
}

// solicitedNode is how the groups of neighbour discovery begin: ff02::1:ff00:0/104.
var solicitedNode = []byte{0: 0xFF, 1: 0x02, 11: 0x01, 12: 0xFF}

// ReportsSolicitedNodes reports whether a frame is an MLDv2 report (RFC 3810) of none but
// solicited-node groups. Linux sends those for each IPv6 address, and has no setting against it.
func ReportsSolicitedNodes(data []byte) bool {
	const report, headerSize, recordSize, groupOffset = 143, 8, 20, 4
	if len(data) < nic.HeaderSize || be.Uint16(data[nic.HeaderSize-2:]) != etherTypeIPv6 {
		return false
	}
	var f Frame
	f.Describe(data)
	message := f.Payload(data)
	if f.Protocol != ICMP || len(message) < headerSize+recordSize || message[0] != report {
		return false
	}
	records := message[headerSize:]
	for len(records) >= recordSize && bytes.HasPrefix(records[groupOffset:], solicitedNode) {
		records = records[recordSize:]
	}
	return len(records) == 0
}
