package lo

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/sched"
)

func TestAFullPeerIsGivenUpOnlyForTimeSpentWaitingForIt(t *testing.T) {
	var p peer
	p.refused(1)
	resumed := sched.Time(time.Hour)
	now, waits := p.refused(resumed)
	if !waits {
		t.Fatal("a sender that was suspended gave its peer up")
	}
	for waits {
		now, waits = p.refused(now)
	}
	if waited := p.refusedAt.Sub(resumed); (waited - maxStall).Abs() > maxRetry {
		t.Errorf("it then waited %v", waited)
	}
}

func TestAWaiterIsFoundPastPortsThatHaveClosed(t *testing.T) {
	scope, key := rand.Text(), []byte("key")
	var devices [9]*device
	for i := range devices {
		devices[i] = openOwn(t, scope)
	}
	first, last := devices[0], devices[8]
	defer first.Close()
	last.directory.listen(key, last.port)
	for _, closing := range devices[1:] {
		for _, asking := range []*device{first, last} {
			if port, _ := asking.directory.Waiter(key, 0); port != last.port {
				t.Errorf("with ports open from %d, port %d found the waiter at %d", closing.port, asking.port, port)
			}
		}
		testenv.Must(t, closing.Close())
	}
	if !first.directory.portLocks.noneOpenFrom(2) {
		t.Error("a port that has closed is still searched")
	}
}
