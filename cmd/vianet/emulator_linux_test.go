package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/internal/check/testenv"
)

// A display is a terminal, emulated down to its cells, in a folder and a scope of its own.
type display struct {
	t   *testing.T
	dir string
	env []string
	// mute keeps the terminal from answering queries.
	mute bool

	command     *exec.Cmd
	master, tty *os.File
	before      *unix.Termios

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      []byte
	modes    map[ansi.Mode]bool
}

func newDisplay(t *testing.T) *display {
	t.Parallel()
	key, scope := testenv.PrivateScope()
	env := append(os.Environ(), key+"="+scope, "TERM=xterm-256color", "NO_COLOR=", "TMUX=", "GORACE=atexit_sleep_ms=0")
	t.Cleanup(func() { downAll(env) })
	return &display{t: t, dir: t.TempDir(), env: env, modes: map[ansi.Mode]bool{}}
}

func (c *display) vianet(words string) *exec.Cmd {
	cmd := exec.Command("vianet", strings.Fields(words)...)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

// aside runs vianet as if in another terminal.
func (c *display) aside(words string) string {
	c.t.Helper()
	out, err := c.vianet(words).CombinedOutput()
	if err != nil {
		c.t.Fatalf("vianet %s: %v\n%s", words, err, out)
	}
	return string(out)
}

func (c *display) write(name, content string) {
	testenv.Must(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
}

func (c *display) termios() *unix.Termios {
	termios, err := unix.IoctlGetTermios(int(c.tty.Fd()), unix.TCGETS)
	testenv.Must(c.t, err)
	return termios
}

// start runs vianet on the terminal, which is 80x24.
func (c *display) start(words string) {
	var err error
	c.master, c.tty, err = pty.Open()
	testenv.Must(c.t, err)
	testenv.Must(c.t, pty.Setsize(c.master, &pty.Winsize{Cols: 80, Rows: 24}))
	c.before, c.emulator = c.termios(), vt.NewEmulator(80, 24)
	c.emulator.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { c.modes[mode] = true },
		DisableMode: func(mode ansi.Mode) { delete(c.modes, mode) },
	})
	answers := io.Writer(c.master)
	if c.mute {
		answers = io.Discard
	}
	go func() { _, _ = io.Copy(answers, c.emulator) }()
	go func() { _, _ = io.Copy(c, c.master) }()

	c.command = c.vianet(words)
	c.command.Stdin, c.command.Stdout, c.command.Stderr = c.tty, c.tty, c.tty
	c.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testenv.Must(c.t, c.command.Start())
	c.t.Cleanup(func() {
		_, _, _, _ = c.command.Process.Kill(), c.command.Wait(), c.tty.Close(), c.master.Close()
		_ = c.emulator.InputPipe().(io.Closer).Close()
	})
}

// Write takes what the command prints.
func (c *display) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, b...)
	return c.emulator.Write(b)
}

func (c *display) until(what string, holds func(screen string) bool) {
	c.t.Helper()
	for deadline := time.Now().Add(testenv.Timeout); ; time.Sleep(10 * time.Millisecond) {
		c.mu.Lock()
		screen := c.emulator.String()
		done := holds(screen)
		c.mu.Unlock()
		if done {
			return
		} else if time.Now().After(deadline) {
			c.t.Fatalf("waited for %s, and saw\n%s", what, screen)
		}
	}
}

// press types keys, and waits for a screen that matches each pattern in turn.
// It returns the last one's group.
func (c *display) press(keys string, patterns ...string) (found string) {
	c.t.Helper()
	_, err := c.master.WriteString(keys)
	testenv.Must(c.t, err)
	for _, pattern := range patterns {
		c.until(pattern, func(screen string) bool {
			found = group(pattern, screen)
			return found != ""
		})
	}
	return found
}

// group returns what a pattern's last group matches or, if it has none, the whole of it.
func group(pattern, screen string) string {
	found := append([]string{""}, regexp.MustCompile(pattern).FindStringSubmatch(screen)...)
	return found[len(found)-1]
}

// quit presses a key, and checks the exit status and that the terminal is as it was.
func (c *display) quit(key string, status int) {
	c.t.Helper()
	c.until("the alternate screen", func(string) bool { return c.emulator.IsAltScreen() })
	c.press(key)
	defer time.AfterFunc(testenv.Timeout, func() { _ = c.command.Process.Kill() }).Stop()
	if _ = c.command.Wait(); c.command.ProcessState.ExitCode() != status {
		c.t.Errorf("%v, want %d", c.command.ProcessState, status)
	}
	if after := c.termios(); *after != *c.before {
		c.t.Errorf("the terminal's settings were %+v and are %+v", c.before, after)
	}
	c.until("the screen and the modes from before", func(string) bool {
		delete(c.modes, ansi.ModeTextCursorEnable)
		return !c.emulator.IsAltScreen() && !c.emulator.CursorHidden() && len(c.modes) == 0
	})
}

func (c *display) printed(pattern string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return regexp.MustCompile(pattern).Match(c.raw)
}
