package ui_test

import (
	"fmt"
	"strings"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/ui"
)

func ExampleDescribe() {
	run := scenarios.CaseResult{
		Outcome: scenarios.Fail, Failure: &node.Failure{Kind: node.Stuck},
	}
	run.Frames.Overflowed, run.Frames.Oversized, run.Frames.Unroutable, run.Frames.Unplanned = 1, 2, 3, 4
	fmt.Println(strings.Join(ui.Describe(scenarios.Case{}, run, false).Notes, "\n"))
	// Output:
	// 1 frame overflowed a receive ring or a link's queue
	// 2 frames exceeded a link's MTU
	// 3 frames had no route to any node
	// 4 frames lost because this machine fell behind, not by any rule
}
