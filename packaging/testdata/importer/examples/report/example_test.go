package report_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
	"github.com/vianet/vianet/ui/report"
)

func ExampleWrite() {
	s, err := scenarios.Load("multivisend", scenarios.Overrides{Case: "lossy"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := s.Run(context.Background(), scenarios.Options{Trace: trace.Excerpt})
	if err != nil {
		log.Fatal(err)
	}
	var page strings.Builder
	if err := report.Write(&page, s, result, false); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(page.String(), "dropped by lossy"))
	// Output: true
}
