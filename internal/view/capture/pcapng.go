package capture

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/vianet/vianet/internal/base/release"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

const (
	// bufferBytes holds a batch, so that each takes one system call.
	bufferBytes = 512 << 10
	// maxCauses bounds a run's interfaces, since a recording has a rule for every drop.
	maxCauses = 256
	// maxComment keeps a comment, in characters, within the 64 KiB of a pcapng option.
	maxComment = 4096
)

// A cause is a fate, and the rule behind a drop. Each gets a pcapng interface in each run,
// so that Wireshark can filter on it.
type cause struct {
	fate trace.Fate
	rule string
}

type pcapng struct {
	out    *bufio.Writer
	writer *pcapgo.NgWriter // nil before the first run
	// These are of the present run.
	run        string
	delivered  int
	interfaces map[cause]int
	latest     time.Time
	// comment caches the description of commented, since faulted frames come in runs.
	commented trace.Frame
	comment   []string
}

// Pcapng returns an Output for Wireshark.
func Pcapng(w io.Writer) Output { return &pcapng{out: bufio.NewWriterSize(w, bufferBytes)} }

func (p *pcapng) begin(run string, nodes []watch.NodeStatus) (err error) {
	p.run, p.interfaces, p.latest = text.Printable(run), map[cause]int{}, time.Time{}
	if p.delivered, err = p.addInterface(fates[trace.Delivered]); err != nil {
		return err
	}
	_, err = p.out.Write(nameResolutionBlock(nodes))
	return err
}

// nameResolutionBlock gives the nodes' addresses their names. The library reads
// such a block but cannot write one. Its sections are little-endian.
func nameResolutionBlock(nodes []watch.NodeStatus) []byte {
	const blockType, endRecord, ipv4Record, ipv6Record, framing = 4, 0, 1, 2, 12
	le := binary.LittleEndian
	var records []byte
	add := func(kind uint16, value []byte) {
		records = le.AppendUint16(le.AppendUint16(records, kind), uint16(len(value)))
		records = append(append(records, value...), make([]byte, -len(value)&3)...) // padded to 32 bits
	}
	for _, node := range nodes {
		for _, address := range []netip.Addr{node.IP, node.IPv6} {
			switch value := append(address.AsSlice(), node.Name+"\x00"...); {
			case address.Is4():
				add(ipv4Record, value)
			case address.Is6():
				add(ipv6Record, value)
			}
		}
	}
	add(endRecord, nil)
	length := uint32(framing + len(records))
	return le.AppendUint32(append(le.AppendUint32(le.AppendUint32(nil, blockType), length), records...), length)
}

func (p *pcapng) addInterface(name string) (id int, err error) {
	description := pcapgo.NgInterface{Name: name, Description: p.run, LinkType: layers.LinkTypeEthernet}
	if p.writer != nil {
		return p.writer.AddInterface(description)
	}
	section := pcapgo.NgSectionInfo{Application: fmt.Sprintf("vianet %s, wire format %d", release.Version(), wire.Version)}
	// The library adds no buffer of its own to a bufio.Writer, so flushing out is enough.
	p.writer, err = pcapgo.NewNgWriterInterface(p.out, description, pcapgo.NgWriterOptions{SectionInfo: section})
	return 0, err
}

func (p *pcapng) interfaceOf(f *trace.Frame) (id int, err error) {
	if f.Fate == trace.Delivered {
		return p.delivered, nil
	}
	c := cause{f.Fate, droppedBy(f)}
	id, known := p.interfaces[c]
	if !known && len(p.interfaces) >= maxCauses {
		c.rule = ""
		id, known = p.interfaces[c]
	}
	if !known {
		name := fates[c.fate]
		if c.rule != "" {
			name = describeHit(trace.Hit{Rule: c.rule, Action: trace.Drop})
		}
		id, err = p.addInterface(name)
		p.interfaces[c] = id
	}
	return id, err
}

func (p *pcapng) write(at time.Time, s *trace.Sighting) error {
	id, err := p.interfaceOf(&s.Frame)
	if err != nil {
		return err
	}
	var options pcapgo.NgPacketOptions
	if s.Faulted() {
		if c := &p.commented; c.Fate != s.Fate || c.Late != s.Late || !slices.Equal(c.Hits, s.Hits) {
			c.Fate, c.Late, c.Hits = s.Fate, s.Late, append(c.Hits[:0], s.Hits...)
			p.comment = append(p.comment[:0], text.Shorten(describeFate(c), maxComment))
		}
		options.Comments = p.comment
	}
	p.latest = at
	info := gopacket.CaptureInfo{Timestamp: at, CaptureLength: len(s.Data), Length: s.Size, InterfaceIndex: id}
	return p.writer.WritePacketWithOptions(info, s.Data, options)
}

func (p *pcapng) end(t Totals) error {
	return p.writer.WriteInterfaceStats(p.delivered, pcapgo.NgInterfaceStatistics{
		LastUpdate: p.latest, PacketsReceived: t.Frames + t.Skipped, PacketsDropped: t.Skipped,
	})
}

func (p *pcapng) flush() error { return p.out.Flush() }
