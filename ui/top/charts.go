package top

import (
	"fmt"

	"charm.land/lipgloss/v2"

	"github.com/vianet/vianet/ui/internal/number"
)

// idleSamples is how many samples without a frame make a network idle.
const idleSamples = 20

func (s *viewData) idle() bool { return !s.ended && s.over(&s.frames, idleSamples) == 0 }

func (s *viewData) suggestsTraffic() bool { return len(s.trafficCommands) > 0 && s.idle() }

// emptyMessage returns the text of an empty pane: commands that start traffic if the network is idle, or else words.
func (s *viewData) emptyMessage(words string, a area) []string {
	if !s.suggestsTraffic() {
		return []string{s.dim.Render(words)}
	}
	lines := []string{"No traffic. In another terminal, try:"}
	for _, command := range s.trafficCommands {
		// A command that was cut short or broken would not run when pasted.
		if len(command) <= a.inside().width || len(lines) == 1 {
			lines = append(lines, s.accent.Render(command))
		}
	}
	return lines
}

func (s *viewData) throughputPane(a area) pane {
	p, in := pane{title: "Throughput"}, a.inside()
	if s.suggestsTraffic() || s.latest.Frames.Sent == 0 && sum(s.bytes.deltas) == 0 {
		p.lines = in.middle(s.emptyMessage("No frame has been sent on the network.", a)...)
		return p
	}
	rates := s.rates(in.width, &s.bytes)
	peak := highest(rates)
	p.remark = s.accent.Bold(true).Render(number.ByteRate(s.rate(&s.bytes))) + s.dim.Render(fmt.Sprintf("  %s frames/s", number.Rough(s.rate(&s.frames))))
	p.foot = s.dim.Render(fmt.Sprintf("peak %s · %s sent", number.ByteRate(peak), number.Of(s.latest.Frames.Sent, "frame")))
	for row := in.height - 1; row >= 0; row-- {
		p.lines = append(p.lines, s.ramp[row*len(s.ramp)/in.height].Render(bars(rates, peak, row, in.height)))
	}
	return p
}

func (s *viewData) lossPane(a area) pane {
	const nameWidth, countWidth = 9, 6
	frames, in := &s.latest.Frames, a.inside()
	p := pane{title: "Loss", remark: s.dim.Render("none"), foot: s.dim.Render(number.Compact(frames.Retransmitted) + " resent")}
	if lost := frames.Lost(); lost > 0 {
		p.remark = s.bad.Bold(true).Render(number.Percent(float64(lost), float64(frames.Sent)))
	}
	row := func(name string, n uint64, m *meter, colour lipgloss.Style) {
		name = fit(name, nameWidth)
		if n == 0 {
			name = s.dim.Render(name)
		}
		line := " " + name + " " + spread("", s.figure(n, colour), countWidth)
		if m != nil {
			line += " " + spark(s.rates(in.width-nameWidth-countWidth-4, m), 0, colour)
		}
		p.lines = append(p.lines, line)
	}
	for i, cause := range causes {
		row(cause.name, cause.count(&s.latest.Status), &s.losses[i], s.bad)
	}
	if in.height >= len(causes)+4 {
		p.foot = ""
		if in.height > len(causes)+4 {
			p.lines = append(p.lines, "")
		}
		row("resent", frames.Retransmitted, &s.resent, s.warn)
		row("copied", frames.Duplicated, nil, s.warn)
		row("corrupted", frames.Corrupted, nil, s.warn)
		row("reordered", frames.Reordered, nil, s.warn)
	}
	return p
}
