package capture

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/vianet/vianet/internal/release"
	"github.com/vianet/vianet/internal/text"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/via/wire"
)

const (
	// bufferBytes holds a batch, so that each takes one system call.
	bufferBytes = 512 << 10
	// maxCauses bounds a run's interfaces. A recording has a rule for every drop.
	maxCauses = 256
	// longestComment is in characters. An option holds 64 KiB, and any number of rules may hit a frame.
	longestComment = 4096
)

// A cause is how frames ended. Each has an interface of its own in each run.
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
	// comment is the story of told, which the next frame often shares.
	told    trace.Frame
	comment []string
}

// Pcapng returns an Output for Wireshark.
func Pcapng(w io.Writer) Output { return &pcapng{out: bufio.NewWriterSize(w, bufferBytes)} }

func (p *pcapng) begin(run string) (err error) {
	p.run, p.interfaces, p.latest = text.Printable(run), map[cause]int{}, time.Time{}
	p.delivered, err = p.addInterface(fates[trace.Delivered])
	return err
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
	c := cause{f.Fate, culprit(f)}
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
		if t := &p.told; t.Fate != s.Fate || t.Late != s.Late || !slices.Equal(t.Hits, s.Hits) {
			t.Fate, t.Late, t.Hits = s.Fate, s.Late, append(t.Hits[:0], s.Hits...)
			p.comment = append(p.comment[:0], text.Shorten(story(t), longestComment))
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
