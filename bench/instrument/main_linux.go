// Instrument takes the measurements that the benchmark's scripts cannot take
// with other programs, and prints them as JSON.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/node"
)

type readings map[string]float64

// instruments each take at least one argument.
var instruments = map[string]func(args []string) (readings, error){
	"time":     timeCommand,
	"program":  runProgram,
	"watched":  watchInTerminal,
	"segments": sendSegments,
	"triggers": timeTriggers,
	"forward":  onPair((*devicePair).forward),
	"delay":    onPair((*devicePair).delay),
}

func main() {
	cluster.Init()
	node.Init()
	log.SetFlags(0)
	if len(os.Args) < 3 || instruments[os.Args[1]] == nil {
		log.Fatalf("usage: instrument %v ARGUMENT...", slices.Sorted(maps.Keys(instruments)))
	}
	r, err := instruments[os.Args[1]](os.Args[2:])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(r)
	}
	if err != nil {
		log.Fatalf("instrument %s: %v", os.Args[1], err)
	}
}

func parseSeconds(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text + "s")
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%q is not a number of seconds", text)
	}
	return span, nil
}
