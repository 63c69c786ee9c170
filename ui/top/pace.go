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
	// The pace rises every samplesToRise samples. After samplesToSkip without a frame, the run jumps to the next frame.
	samplesToRise, samplesToSkip = 10, 3
)

// A pace controls the speed of a simulation. Runs last from microseconds to minutes, and nothing
// tells which beforehand, so it starts slowly and doubles about every second until
// the user chooses a speed. At any speed it jumps over time in which no frame moves.
type pace struct {
	// pacer is nil while no simulation runs.
	pacer watch.Pacer
	// level is an index into paces.
	level int
	// chosen is set once the user has changed the speed, and finishing while the rest of a case goes flat out.
	chosen, finishing, paused bool

	// ended counts the frames that have arrived or been lost, and skipping is set while the run jumps to the next.
	ended                uint64
	skipping             bool
	samples, idleSamples int
}

// start takes control of a new run. If it repeats the last case (again), it keeps the current speed.
func (p *pace) start(pacer watch.Pacer, again bool) {
	if !again && !p.chosen {
		p.level = firstPace
	}
	p.pacer, p.finishing, p.ended, p.samples = pacer, p.finishing && again, 0, 0
	p.apply()
}

func (p *pace) speed() time.Duration {
	switch {
	case p.paused:
		return 0
	case p.finishing:
		return flatOut
	}
	return paces[p.level]
}

func (p *pace) apply() {
	p.skipping, p.idleSamples = false, 0
	if p.pacer != nil {
		p.pacer.SetPace(p.speed())
	}
}

// observe takes each sample's count of the frames that have ended.
func (p *pace) observe(ended uint64) {
	moved := ended != p.ended
	p.ended = ended
	if p.pacer == nil || p.speed() <= 0 {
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
		p.idleSamples = 0
	case !p.skipping:
		p.idleSamples++
		if p.idleSamples == samplesToSkip {
			p.skipping = true
			p.pacer.Step()
		}
	}
}

// press handles the keys that change the speed, and reports whether key is one.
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
		p.level, p.chosen, p.finishing = max(p.level-1, 0), true, false
	case "n":
		p.finishing, p.paused = true, false
	default:
		return false
	}
	p.apply()
	return true
}

func (p *pace) String() string {
	words := paces[p.level].String() + "/s"
	if p.finishing || paces[p.level] == flatOut {
		return "flat out"
	}
	if !p.chosen && !p.paused {
		words += ", rising"
	}
	return words
}
