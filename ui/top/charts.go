package top

import (
	"fmt"

	"charm.land/lipgloss/v2"
)

// quiet is how many samples without a frame make a network idle.
const quiet = 20

func (s *scene) idle() bool { return !s.still && s.over(&s.frames, quiet) == 0 }

func (s *scene) advising() bool { return len(s.idleAdvice) > 0 && s.idle() }

// orAdvice returns how to start traffic if that is what is lacking, and else the words.
func (s *scene) orAdvice(words string, a area) []string {
	if !s.advising() {
		return []string{s.dim.Render(words)}
	}
	lines := []string{"No traffic. In another terminal, try:"}
	for _, command := range s.idleAdvice {
		// A command that was cut short or broken would not run when pasted.
		if len(command) <= a.inside().width || len(lines) == 1 {
			lines = append(lines, s.accent.Render(command))
		}
	}
	return lines
}

func (s *scene) throughputPane(a area) pane {
	p, in := pane{title: "Throughput"}, a.inside()
	if s.advising() || s.latest.Frames.Sent == 0 && sum(s.bytes.gains) == 0 {
		p.lines = in.middle(s.orAdvice("No frame has been sent on the network.", a)...)
		return p
	}
	rates := s.rates(in.width, &s.bytes)
	peak := highest(rates)
	p.remark = s.accent.Bold(true).Render(byteRate(s.rate(&s.bytes))) + s.dim.Render(fmt.Sprintf("  %s frames/s", roughly(s.rate(&s.frames))))
	p.foot = s.dim.Render(fmt.Sprintf("peak %s · %s sent", byteRate(peak), counted(s.latest.Frames.Sent, "frame")))
	for row := in.height - 1; row >= 0; row-- {
		p.lines = append(p.lines, s.ramp[row*len(s.ramp)/in.height].Render(bars(rates, peak, row, in.height)))
	}
	return p
}

func (s *scene) lossPane(a area) pane {
	const nameWidth, countWidth = 9, 6
	frames, in := &s.latest.Frames, a.inside()
	p := pane{title: "Loss", remark: s.dim.Render("none"), foot: s.dim.Render(count(frames.Retransmitted) + " resent")}
	if lost := frames.Lost(); lost > 0 {
		p.remark = s.bad.Bold(true).Render(percent(float64(lost), float64(frames.Sent)))
	}
	row := func(name string, n uint64, m *meter, colour lipgloss.Style) {
		if name = fit(name, nameWidth); n == 0 {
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
