package lo_test

import (
	"crypto/rand"
	"strconv"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/via"
)

// The requests are repeated for as long as the test lasts, and one of them is matched in the end.
func TestAFloodOfRequestsSparesOthers(t *testing.T) {
	const requests = 1000
	scope := rand.Text()
	flooder, client := open(t, scope)
	n, server := open(t, scope)
	for i := range requests {
		vi, err := flooder.NewVI(via.VIAttributes{Reliability: via.Unreliable}, nil, nil)
		testenv.Must(t, err)
		testenv.Must(t, vi.ConnectPeer(strconv.Itoa(i), via.Address{}, via.Forever))
	}
	accepted := serve(t, n, server)
	testenv.Must(t, connect(client))
	testenv.Must(t, <-accepted)
	for range 20 {
		testenv.Must(t, server.PostRecv(&via.Descriptor{}))
		testenv.Must(t, client.PostSend(&via.Descriptor{}))
		_, err := server.RecvWait(testenv.Timeout)
		testenv.Must(t, err)
	}

	testenv.Must(t, server.Disconnect())
	testenv.Must(t, server.ConnectPeer("", via.Address{Discriminator: strconv.Itoa(requests - 1)}, testenv.Timeout))
	_, err := server.PeerWait()
	testenv.Must(t, err)
}

func BenchmarkUnmatchedRequest(b *testing.B) {
	device := openDevice(b, rand.Text())
	defer device.Close()
	header := wire.Header{Src: wire.Endpoint{Port: device.Info().Port}, Type: wire.ConnectRequest, Conn: 1}
	asking := wire.Handshake{MTU: wire.MinMTU, Retries: true, Key: []byte("snobody")}
	request := [][]byte{asking.Append(wire.Begin(make([]byte, wire.MinMTU), &header)).Seal()}
	answer := [][]byte{make([]byte, nic.HeaderSize+device.Info().MTU)}
	for b.Loop() {
		testenv.Send(b, device, request)
		if count, _ := device.Receive(answer); count != 1 || wire.Frame(answer[0]).Type() != wire.NoMatch {
			b.Fatal("the request was not turned away")
		}
	}
}
