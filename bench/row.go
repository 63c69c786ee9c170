package main

import (
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
)

// A row is one line of a table.
type row struct {
	section, work string
	unit          unit
	// subject is vianet's figure. Base is the figure to compare it with, and has no script if there is none.
	subject, base figure
	target        target
	// rounds replaces defaultRounds.
	rounds int
}

func (r row) name() string { return r.section + ": " + r.work }

// A probe is a bash script, which may call the functions of lab.sh. Figures
// with the same script share each run of it.
type probe struct {
	script string
	needs  []*dependency
	// parse reads what the script printed. The default is parseJSON.
	parse func(output string) (readings, error)
	// count, if not 0, is the first value of $N. That is then scaled until
	// seconds, the length of the measured part, is about the span. A script
	// that can stop by the clock uses $SPAN instead.
	count   int
	seconds formula
	// binary replaces the vianet that is being measured.
	binary string
	// linked is set if the code that is measured is built from the repository,
	// whichever binary was given.
	linked bool
}

// fixed returns p with a count that is not scaled.
func (p probe) fixed() probe {
	p.script, p.count = fmt.Sprintf("N=%d\n%s", p.count, p.script), 0
	return p
}

// A figure is one side of a row.
type figure struct {
	probe
	label string
	value formula
}

func (p probe) gives(value formula) figure { return figure{probe: p, value: value} }

func (f figure) as(label string) figure {
	f.label = label
	return f
}

// after returns f with commands ahead of its script.
func (f figure) after(commands string, needs ...*dependency) figure {
	f.script, f.needs = commands+"\n"+f.script, append(needs, f.needs...)
	return f
}

// A target is a ratio to reach, or bounds on the figure itself. The zero value is none.
type target struct {
	ratio       float64
	least, most *float64
}

func times(ratio float64) target   { return target{ratio: ratio} }
func atLeast(least float64) target { return target{least: &least} }
func atMost(most float64) target   { return target{most: &most} }

// A unit says how to print a figure, and which way is better.
type unit struct {
	name          string
	lowerIsBetter bool
}

var (
	seconds      = unit{"s", true}
	milliseconds = unit{"ms", true}
	microseconds = unit{"µs", true}
	mebibytes    = unit{"MiB", true}
	megabytes    = unit{"MB/s", false}
	perSecond    = unit{"a second", false}
)

var nics = []string{"veth", "emu"}

// What `vianet run --json` gives.
var (
	elapsed     = field("cases.0.elapsed_ns").times(1e-9)
	wall        = field("cases.0.wall_ns").times(1e-9)
	frameRate   = field("cases.0.frames.delivered").over(wall)
	bandwidth   = metric("bytes_per_second").times(1e-6)
	messageRate = metric("messages_per_second")
	latency     = metric("latency_p50_ns").times(1e-3)
)

func metric(name string) formula { return field("cases.0.metrics." + name) }

// scenario returns the commands that write a scenario's keys to a file, s.yaml.
func scenario(keys ...string) string {
	return fmt.Sprintf("cat >s.yaml <<END\n%s\nEND\n", strings.Join(keys, "\n"))
}

// live runs a scenario on a cluster of its own.
func live(nic string, count int, keys ...string) probe {
	return probe{script: scenario(keys...) + "vianet run s.yaml --json --live --nic " + nic, count: count, seconds: elapsed}
}

// simulated runs a scenario in the simulator.
func simulated(count int, keys ...string) probe {
	return probe{script: scenario(keys...) + "vianet run s.yaml --json", count: count, seconds: wall}
}

// timed gives the "seconds" and "peak_bytes" of commands.
func timed(commands string) probe {
	return probe{script: "instrument time bash -ec " + shellquote.Join(commands), needs: []*dependency{instrument}}
}

// program runs one of the instrument's Go programs, which does $N operations.
func program(count int, args string) probe {
	return probe{
		script: "instrument program " + args + " -count $N", needs: []*dependency{instrument},
		count: count, seconds: field("seconds"), linked: true,
	}
}

func stream(size string, keys ...string) string {
	return "workload: {" + strings.Join(append([]string{"name: stream, count: $N, size: " + size}, keys...), ", ") + "}"
}

func pingpong(size string) string { return "workload: {name: pingpong, count: $N, size: " + size + "}" }

func loss(percent int) string { return fmt.Sprintf("faults: [{loss: %d%%}]", percent) }

// in puts rows in a section.
func in(section string, rows []row) []row {
	for i := range rows {
		rows[i].section = section
	}
	return rows
}
