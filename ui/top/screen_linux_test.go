package top

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios"
)

func TestLogIsShownAsTextAndPassedOnOnceTheScreenHasClosed(t *testing.T) {
	master, tty, err := pty.Open()
	testenv.Must(t, err)
	defer master.Close()
	defer tty.Close()
	testenv.Must(t, pty.Setsize(master, &pty.Winsize{Cols: 80, Rows: 24}))
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = tty

	quitting := make(chan struct{})
	go func() {
		var shown strings.Builder
		screen := bufio.NewReader(master)
		await := func(words string) {
			for !strings.HasSuffix(shown.String(), words) {
				b, err := screen.ReadByte()
				if err != nil {
					return
				}
				shown.WriteByte(b)
			}
		}
		await("prints")
		_, _ = master.WriteString("6")
		await(`\x1b]0;owned\a`)
		close(quitting)
		_, _ = master.WriteString("q")
		_, _ = io.Copy(io.Discard, screen)
	}()

	var passed []string
	options := scenarios.Options{
		Program: func(n *node.Node) error { n.Logf("%s", hostile); return nil },
		Log: func(_ string, _ time.Duration, line string) {
			select {
			case <-quitting:
				passed = append(passed, line)
			default:
			}
		},
	}
	s, err := scenarios.Load("multivisend", scenarios.Overrides{Case: "clean"})
	testenv.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout)
	defer cancel()
	result, err := Screen{Terminal: tty, Stderr: io.Discard}.Run(ctx, s, options,
		func(ctx context.Context, s *scenarios.Scenario, options scenarios.Options) (scenarios.Result, error) {
			return s.Run(ctx, options)
		})
	if err != nil || !result.OK || len(passed) != 2 || passed[0] != hostile {
		t.Errorf("error %v, result %v, and after the screen the log %q", err, result.OK, passed)
	}
}
