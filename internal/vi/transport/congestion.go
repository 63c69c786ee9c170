package transport

import (
	"time"

	"github.com/vianet/vianet/sched"
)

const (
	// initialWindow is also the least that delay alone shrinks a window to.
	initialWindow = 16
	minWindow     = 1
	// queueAllowance is the queueing delay, beyond twice the base round trip, at which a window shrinks. Live
	// processes work in batches, which adds that much delay without any congestion.
	queueAllowance = time.Millisecond
)

// congestionWindow limits the frames in flight. It is adjusted once a round trip, and shrinks when queues grow
// or many frames of a round are lost. Scattered loss is not taken as congestion.
type congestionWindow struct {
	size          int
	pastSlowStart bool // it has shrunk once, and so grows gently
	baseRTT       time.Duration
	shrankAt      sched.Time

	// The round ends when a frame stamped after roundEnd is echoed.
	roundEnd        sched.Time
	roundRTT        time.Duration // the least of the round
	delivered, lost int
	filled          bool // data waited for the window
}

func (w *congestionWindow) start() { w.size = initialWindow }

func (w *congestionWindow) sample(rtt time.Duration) {
	if w.roundRTT == 0 || rtt < w.roundRTT {
		w.roundRTT = rtt
	}
	if w.baseRTT == 0 || rtt < w.baseRTT {
		w.baseRTT = rtt
	}
}

// lose counts a lost frame, unless the frame was sent before the window last shrank.
func (w *congestionWindow) lose(stamp sched.Time) {
	if stamp > w.shrankAt {
		w.lost++
	}
}

// update ends the round if echo says that it is over. latest is the last stamp sent.
func (w *congestionWindow) update(echo, latest sched.Time) {
	if echo <= w.roundEnd {
		return
	}
	target := 2*w.baseRTT + queueAllowance
	switch {
	case w.lost > 2+(w.lost+w.delivered)/8:
		w.shrink(max(minWindow, min(w.size*3/4, max(w.delivered, w.size/4))), latest)
	case w.lost > 0 && w.lost+w.delivered < initialWindow:
		// Too few frames to judge by: carry the counts into the next round.
		w.roundEnd, w.roundRTT = latest, 0
		return
	case w.roundRTT > target && w.size > initialWindow:
		w.shrink(max(initialWindow, w.size/2, int(time.Duration(w.size)*target/w.roundRTT)), latest)
	case w.roundRTT > target:
		// So small a window cannot be the cause: the path itself has got longer.
		w.baseRTT += (w.roundRTT - w.baseRTT) / 4
	case w.filled && w.pastSlowStart:
		w.size = min(w.size+1+w.size/8, Window)
	case w.filled:
		w.size = min(2*w.size, Window)
	}
	w.roundEnd, w.roundRTT, w.delivered, w.lost, w.filled = latest, 0, 0, 0, false
}

func (w *congestionWindow) shrink(size int, latest sched.Time) {
	w.size, w.pastSlowStart, w.shrankAt = size, true, latest
}
