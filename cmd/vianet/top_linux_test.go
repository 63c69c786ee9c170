package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
)

const colours = `\x1b\[[0-9;]*[34]8[;:]5`

// endless is a stream that outlasts any test, and is slow enough to cost little.
const endless = "nodes: 2\ntimeout: 1h\nlink: {rate: 10mbit}\nworkload: {name: stream, size: 1KiB, count: 1000000}\n"

func TestTopShowsTrafficAndAKeyAddsLoss(t *testing.T) {
	testenv.Live(t)
	c := newDisplay(t)
	c.aside("up")
	c.start("top")
	advised := c.press("", `No traffic`, `vianet (traffic)`)
	c.aside(c.press("", `vianet (ping)`))
	c.press("4", `n1 → n2 +ping`)

	stream := c.vianet(advised)
	testenv.Must(t, stream.Start())
	defer func() { _, _ = stream.Process.Kill(), stream.Wait() }()
	c.press("3", `n1:\d+ +n2:\d+ +delivery +connected +\S+s +\S+ [kM]?B/s`)
	c.press("1", `▸n1 +\S+ [kM]?B/s`, `by a rule +0`)
	const drops = `by a rule +([1-9]\d*) `
	first, _ := strconv.Atoi(c.press("l", `Added loss-from-n1`, drops))
	c.until("more drops", func(screen string) bool {
		now, _ := strconv.Atoi(group(drops, screen))
		return now > first
	})
	c.press("4/lost\r", `/lost`, `data .* dropped by loss-from-n1`)
	conn := c.press("\r", `Fields`, `seq +\d+`, `bytes, connection (\d+)`) // either node may have connected first
	c.press("c", `Ladder of n1 and n2, connection `+conn, `─✕ +│ +dropped by loss-from-n1`)
	c.press("1d", `Added delay-from-n1`)
	c.press("5x", `Removed loss-from-n1`)
	c.quit("q", 0)
	c.press("", `Still in force: delay-from-n1\s`)
	if rules := c.aside("fault ls"); strings.Contains(rules, "loss") || !strings.Contains(rules, "delay: 1ms") || !c.printed(colours) {
		t.Errorf("colours %v, rules:\n%s", c.printed(colours), rules)
	}
}

func TestTopOnAMuteTerminalWithoutColourSaysThatTheClusterHasGone(t *testing.T) {
	testenv.Live(t)
	c := newDisplay(t)
	c.mute, c.env = true, append(c.env, "NO_COLOR=please")
	c.aside("up")
	c.start("top")
	c.press("?", `choose a view`)
	c.aside("down")
	c.press("1", `The cluster has gone`, `▸n1`)
	c.quit("\x03", 0)
	if c.printed(colours) {
		t.Error("there were colours")
	}
}

func TestWhatACaptureSkippedIsSaidOnceTheScreenHasClosed(t *testing.T) {
	testenv.Live(t)
	c := newDisplay(t)
	c.write("long.yaml", "workload: {name: stream, size: 64KiB, count: 600}") // more than a viewer's buffer holds
	fifo := filepath.Join(c.dir, "fifo")
	testenv.Must(t, syscall.Mkfifo(fifo, 0o600))
	unread, err := os.OpenFile(fifo, os.O_RDWR, 0)
	testenv.Must(t, err)
	defer unread.Close()
	c.start("run long.yaml --live --watch --pcap fifo")
	c.press("", `(2[7-9]|[3-9]\d),\d{3} frames sent`)
	go func() { _, _ = io.Copy(io.Discard, unread) }()
	c.press("", `q prints the result`)
	c.quit("q", 0)
	c.press("", `\d+ captured, [1-9]\d* skipped`)
}

func TestWatchPausesAndSteps(t *testing.T) {
	c := newDisplay(t)
	c.write("endless.yaml", endless)
	c.start("run endless.yaml --watch --record kept.yaml")
	c.press("", `simulated`)
	c.press(" l", `paused`, `the recording would not repeat the run`)
	// At this speed, a run that was not held would soon be past its first second.
	c.press(strings.Repeat("+", 30), `paused at flat out`)
	const latest = `▸ *(\S+s) `
	seen := map[string]bool{"": true}
	c.press("4.", latest)
	for range 3 {
		seen[c.press("", latest)] = true
		c.press(".")
		c.until("a later frame", func(screen string) bool {
			return !seen[group(latest, screen)] && strings.Contains(screen, "paused")
		})
	}
	c.press("", `▸ *[\d.]+[µm]s `)
	c.press(" ", `▶ flat out`, `▸ *[\d.]+s `)
	c.press("- ", `paused at 5s/s`)
	c.quit("q", statusInterrupted)
	c.press("", `stopped before the end, so there is no result`)
	if _, err := os.Stat(filepath.Join(c.dir, "kept.yaml")); err == nil {
		t.Error("half a run was recorded")
	}
}

func TestWatchShowsEachVerdictAndThenTheOrdinaryResult(t *testing.T) {
	c := newDisplay(t)
	c.write("two.yaml", `{description: "\e]0;owned\a\e[2J", nodes: 2, timeout: 1h, link: {delay: 1s}, workload: {name: pingpong, count: 200, connect_timeout: 10s},
  cases: [{name: first}, {name: second, expect: fail}]}`)
	c.start("run two.yaml --watch")
	c.press("", `two: first`)
	c.press("6", `first +running`, `\\x1b\]0;owned\\a\\x1b\[2J`)
	c.press("n", `first +passes`)
	// One n goes on from the verdict unless that has timed out, and the other finishes the case.
	c.press("n", `second +(running|PASSES)`)
	c.press("n", `first +passes`, `second +PASSES, expected fail`, `1 of 2 cases went as expected`)
	c.quit("q", statusFailed)
	want, _ := c.vianet("run two.yaml").Output()
	for line := range strings.Lines(string(want)) {
		c.press("", regexp.QuoteMeta(strings.TrimSpace(line))+`\s`)
	}
	if len(want) == 0 || c.printed(`\x1b\]0;owned`) {
		t.Errorf("the result was %q, or the terminal was given the description's escape", want)
	}
}

func TestWatchedCaseWithRulesChangedByHandIsInconclusive(t *testing.T) {
	c := newDisplay(t)
	c.write("slow.yaml", "{nodes: 2, timeout: 1h, link: {delay: 100ms}, workload: {name: pingpong, count: 3000}}")
	c.start("replay slow.yaml --watch")
	c.press("", `▸n1`)
	c.press(" d", `Added delay-from-n1`)
	c.press("n", `INCONCLUSIVE`, `q prints the result`)
	c.quit("q", statusFailed)
	c.press("", `its rules were changed by hand`, `INCONCLUSIVE`)
}

func TestWatchShowsCommandsOutputAsText(t *testing.T) {
	testenv.Live(t)
	c := newDisplay(t)
	c.write("talk.yaml", `workload: {commands: [{node: n1, run: [sh, -c, 'printf "%s\033]0;owned\007\n" elected; until [ -e seen ]; do sleep 0.05; done']}]}`)
	c.start("run talk.yaml --live --watch")
	c.press("", `talk`)
	c.press("6", `n1 sh +\| elected\\x1b\]0;owned\\a`)
	c.write("seen", "")
	c.press("", `q prints the result`)
	c.quit("q", 0)
	if c.printed(`\x1b\]0;owned`) {
		t.Error("the terminal was given the command's escape")
	}
}
