package top

import (
	"time"

	"github.com/vianet/vianet/watch"
)

const flatOut = -1

// paces are how much virtual time passes in a real second.
var paces = func() (all []time.Duration) {
	for decade := time.Microsecond; decade <= time.Second; decade *= 10 {
		all = append(all, decade, 2*decade, 5*decade)
	}
	return append(all, flatOut)
}()

const (
	// firstPace is 10µs a second, which is eight full frames of a default link.
	firstPace = 3
	// simulatedEvery is how often a simulation is sampled. A key shows its effect at the next sample.
	simulatedEvery = 125 * time.Millisecond
	// The pace rises after so many samples, and skips ahead after so many without a frame.
	samplesToRise, samplesToSkip = 10, 3
)

// A pace steers a simulation. Runs last from microseconds to minutes, and nothing
// tells which beforehand, so it starts slowly and doubles about every second until
// the user chooses a speed. At any speed it jumps over time in which no frame moves.
type pace struct {
	// pacer is nil while no simulation runs.
	pacer watch.Pacer
	// level is an index into paces.
	level int
	// chosen is set once the user has changed the speed, and hurried while the rest of a case goes flat out.
	chosen, hurried, paused bool

	// ended counts the frames that have ended, and skipping is set while the run jumps to the next.
	ended            uint64
	skipping         bool
	samples, silence int
}

// start takes over a run. One that repeats the last case goes on at its speed.
func (p *pace) start(pacer watch.Pacer, again bool) {
	if !again && !p.chosen {
		p.level = firstPace
	}
	p.pacer, p.hurried, p.ended, p.samples = pacer, p.hurried && again, 0, 0
	p.apply()
}

func (p *pace) speed() time.Duration {
	switch {
	case p.paused:
		return 0
	case p.hurried:
		return flatOut
	}
	return paces[p.level]
}

func (p *pace) apply() {
	if p.skipping, p.silence = false, 0; p.pacer != nil {
		p.pacer.SetPace(p.speed())
	}
}

// observe takes each sample's count of the frames that have ended.
func (p *pace) observe(ended uint64) {
	moved := ended != p.ended
	if p.ended = ended; p.pacer == nil || p.speed() <= 0 {
		return
	}
	p.samples++
	switch {
	case !p.chosen && p.samples%samplesToRise == 0:
		p.level++
		p.apply()
	case moved && p.skipping:
		p.apply()
	case moved:
		p.silence = 0
	case !p.skipping:
		if p.silence++; p.silence == samplesToSkip {
			p.skipping = true
			p.pacer.Step()
		}
	}
}

// press obeys a key, and reports whether it is one that steers.
func (p *pace) press(key string) bool {
	switch key {
	case "space":
		p.paused = !p.paused
	case ".":
		if !p.paused {
			p.paused = true
			p.apply()
		}
		if p.pacer != nil {
			p.pacer.Step()
		}
		return true
	case "+", "=":
		p.level, p.chosen = min(p.level+1, len(paces)-1), true
	case "-":
		p.level, p.chosen, p.hurried = max(p.level-1, 0), true, false
	case "n":
		p.hurried, p.paused = true, false
	default:
		return false
	}
	p.apply()
	return true
}

func (p *pace) String() string {
	words := paces[p.level].String() + "/s"
	if p.hurried || paces[p.level] == flatOut {
		return "flat out"
	}
	if !p.chosen && !p.paused {
		words += ", rising"
	}
	return words
}
