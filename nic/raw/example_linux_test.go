package raw_test

import (
	"fmt"
	"log"
	"time"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/raw"
	"github.com/vianet/vianet/sched"
)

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
