package watch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/watch"
)

// A viewer lists the frames that a run loses.
func Example() {
	scenario, err := scenarios.Parse("example.yaml", []byte(`
workload: {name: pingpong, count: 10}
faults: [{name: third, from: n1, match: {type: data, seq: 2, attempt: 1}, drop: true}]
`), scenarios.Overrides{})
	if err != nil {
		log.Fatal(err)
	}
	viewer := func(_ scenarios.Case, network watch.Network) (done func() error, err error) {
		feed, err := network.Watch(watch.Options{Lossless: true})
		if err != nil {
			return nil, err
		}
		read := make(chan struct{})
		go func() {
			defer close(read)
			for batch, err := feed.Read(); err == nil; batch, err = feed.Read() {
				for _, frame := range batch.Frames {
					if frame.Fate == trace.Dropped {
						fmt.Println(frame.From, frame.Match.Type, *frame.Match.Seq, frame.Hits)
					}
				}
			}
		}()
		return func() error {
			defer func() { <-read }()
			return feed.Close()
		}, nil
	}
	if _, err := scenario.Run(context.Background(), scenarios.Options{Watchers: []scenarios.Watcher{viewer}}); err != nil {
		log.Fatal(err)
	}
	// Output: n1 data 2 [{third dropped}]
}
