package raw_test

import (
	"fmt"
	"log"
	"time"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/raw"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

// A program needs no cluster to talk VI over a real cable.
func ExampleClaim() {
	device, err := raw.Claim("eth1")
	if err != nil {
		log.Fatal(err)
	}
	provider, err := via.Open(device, via.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()

	vi, err := provider.NewVI(via.VIAttributes{Reliability: via.ReliableDelivery}, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	server := via.Address{Host: nic.Addr{0x52, 0x54, 0, 0x12, 0x34, 0x56}, Discriminator: "greeter"}
	if _, err := vi.Connect("", server, time.Second); err != nil {
		fmt.Println(err)
	}
}

func ExampleOpen() {
	device, err := raw.Open("eth1", 1)
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	buffers := [][]byte{make([]byte, nic.HeaderSize+device.Info().MTU)}
	device.Wait(sched.Real().Now().Add(time.Second))
	if n, _ := device.Receive(buffers); n > 0 {
		fmt.Println("a VI frame of", len(buffers[0]), "bytes")
	}
}
