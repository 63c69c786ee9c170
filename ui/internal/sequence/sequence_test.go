package sequence

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/trace"
)

// segment returns the nth hundred bytes that n1 sends to a node.
func segment(to string, nth int, fate trace.Fate) trace.Frame {
	return trace.Frame{
		From: "n1", To: to, Match: faults.Match{Proto: faults.TCP, Conn: 1}, Fate: fate,
		Transport: trace.Transport{Proto: faults.TCP, FromPort: 40000, ToPort: 80, Length: 100, Offset: faults.Seq(100 * nth)},
	}
}

func stream(from, to int) (frames []trace.Frame) {
	for nth := from; nth < to; nth++ {
		frames = append(frames, segment("n2", nth, trace.Delivered))
	}
	return frames
}

func peers(ladders []Ladder) (names []string) {
	for _, l := range ladders {
		names = append(names, l.Right)
	}
	return names
}

func TestALostSegmentIsShownWithItsRetransmission(t *testing.T) {
	merged := segment("n2", 9, trace.Delivered)
	merged.Transport.Length = 300
	frames := slices.Concat(stream(0, 10), []trace.Frame{segment("n2", 10, trace.Dropped)}, stream(11, 50), []trace.Frame{merged}, stream(50, 90))
	if got := strings.Join(Lines(trace.Around(frames)), "\n"); !strings.Contains(got, "data 900..1199") {
		t.Error(got)
	}
}

func TestLostBroadcastsDoNotDisplaceAConversation(t *testing.T) {
	var broadcasts []trace.Frame
	for i := range 10 {
		broadcasts = append(broadcasts, trace.Frame{From: "n1", To: fmt.Sprint("other", i), Fate: trace.Dropped, Broadcast: true})
	}
	for _, fate := range []trace.Fate{trace.Dropped, trace.Delivered} {
		frames := slices.Concat(broadcasts, []trace.Frame{segment("n2", 0, fate)}, broadcasts)
		if got := peers(Ladders(frames)); !slices.Equal(got, []string{"n2:80", "other0"}) {
			t.Errorf("with a segment of fate %d, the ladders are with %v", fate, got)
		}
	}
}

func TestLaddersComeFromBothEndsOfARun(t *testing.T) {
	var frames []trace.Frame
	for _, to := range strings.Fields("p q r s t u v w x y") {
		frames = append(frames, segment(to, 0, trace.Dropped))
	}
	if got := peers(Ladders(frames)); !slices.Equal(got, []string{"p:80", "q:80", "x:80", "y:80"}) {
		t.Errorf("the ladders are with %v", got)
	}
}
