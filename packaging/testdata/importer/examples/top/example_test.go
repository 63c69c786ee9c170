package top_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui/top"
)

func ExamplePrinter_Watch() {
	scenario, err := scenarios.Load("multivisend", scenarios.Overrides{Case: "lossy"})
	if err != nil {
		log.Fatal(err)
	}
	var out strings.Builder
	lines := top.Printer{Out: &out, Every: time.Minute}
	if _, err := scenario.Run(context.Background(), scenarios.Options{Watchers: []scenarios.Watcher{lines.Watch}}); err != nil {
		log.Fatal(err)
	}
	// The last line ends with what each rule did.
	words := strings.Fields(out.String())
	fmt.Println(words[len(words)-1])
	// Output: lossy=22
}
