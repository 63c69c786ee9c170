package lo

import (
	"crypto/rand"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/nic"
)

func openOwn(t *testing.T, scope string) *device {
	d, err := open(scope)
	testenv.Must(t, err)
	return d.(*device)
}

func TestFramesGoOnlyToThisUsersHandles(t *testing.T) {
	scope := rand.Text()
	from, to := openOwn(t, scope), openOwn(t, scope)
	defer from.Close()
	frames := testenv.Frames(from.Info(), to.Info(), 1)

	from.directory.ownerCheck.user++ // which makes the other a stranger
	if testenv.Send(t, from, frames); to.socket.Ready() {
		t.Error("a frame reached another user's handle")
	}
	from.directory.ownerCheck.user--
	testenv.Send(t, from, frames)
	testenv.Expect(t, to, frames)

	testenv.Must(t, to.Close())
	squatter, err := newSocket()
	testenv.Must(t, err)
	testenv.Must(t, unix.Bind(squatter, from.directory.address("", to.port)))
	testenv.Send(t, from, frames)
	if _, _, err := unix.Recvfrom(squatter, make([]byte, 1), unix.MSG_DONTWAIT); err == nil {
		t.Error("a frame reached a socket that took the name of a closed port")
	}
	testenv.Must(t, unix.Close(squatter))

	heir := openOwn(t, scope)
	defer heir.Close()
	testenv.Send(t, from, frames)
	testenv.Expect(t, heir, frames)
}

func TestChecksDoNotFillTheVouchersQueue(t *testing.T) {
	scope := rand.Text()
	from, to := openOwn(t, scope), openOwn(t, scope)
	defer from.Close()
	defer to.Close()
	frames, buffers := testenv.Frames(from.Info(), to.Info(), 1), [][]byte{make([]byte, nic.HeaderSize+mtu)}
	for i := range 2 * unix.SOMAXCONN {
		from.forgetPeers()
		testenv.Send(t, from, frames)
		if count, _ := to.Receive(buffers); count != 1 {
			t.Fatalf("frame %d did not arrive", i)
		}
	}
}
