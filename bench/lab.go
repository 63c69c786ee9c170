package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	longestSpan = 10 * time.Second
	// scriptLimit ends a script that hangs.
	scriptLimit = 2 * time.Minute
)

var (
	//go:embed lab.sh
	shellFunctions string
	//go:embed peers
	peerSources embed.FS
)

// A dependency is a program that scripts call. Its shell commands, present and build, run once in the root
// of the repository. $LAB holds peers/, and a bin/ that is in the scripts' PATH.
type dependency struct {
	// packages are Debian's. If present fails, they are missing.
	packages, present string
	build             string
}

func installed(packages string, programs ...string) *dependency {
	return &dependency{packages: packages, present: "hash " + strings.Join(programs, " ")}
}

var (
	namespaces = installed("util-linux", "setpriv", "unshare")
	ownVianet  = &dependency{build: `go build -ldflags=-w -o "$LAB/bin/" ./cmd/vianet`}
	instrument = &dependency{build: `go build -o "$LAB/bin/" ./bench/instrument`}
)

// missingError names the packages without which a row is skipped.
type missingError struct{ packages string }

func (e missingError) Error() string { return "needs " + e.packages }

// A lab is the temporary folder in which scripts run, with the dependencies that have been built there.
type lab struct {
	options
	log      io.Writer
	dir      string
	root     string
	prepared map[*dependency]error
}

func newLab(ctx context.Context, o options, log io.Writer) (*lab, error) {
	for _, binary := range []string{o.vianet, o.against} {
		if _, err := os.Stat(binary); binary != "" && err != nil {
			return nil, fmt.Errorf("%w\n  hint: build one with 'go build -o FILE ./cmd/vianet'", err)
		}
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/vianet/vianet").Output()
	if err != nil {
		return nil, fmt.Errorf("find the source: %w\n  hint: run the benchmark in vianet's repository", err)
	}
	l := &lab{options: o, log: log, root: strings.TrimSpace(string(root)), prepared: map[*dependency]error{}}
	if l.dir, err = os.MkdirTemp("", "vianet-bench-"); err != nil {
		return nil, err
	}
	if err := errors.Join(os.CopyFS(l.dir, peerSources), os.Mkdir(filepath.Join(l.dir, "bin"), 0o700)); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *lab) Close() error { return os.RemoveAll(l.dir) }

func (l *lab) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(l.log, format+"\n", args...) // progress is not worth failing for
}

// prepare builds what a probe needs, unless that has been done.
func (l *lab) prepare(ctx context.Context, p probe) error {
	needs := append([]*dependency{namespaces}, p.needs...)
	if l.vianet == "" {
		needs = append(needs, ownVianet)
	}
	var missing []string
	for _, n := range needs {
		if _, done := l.prepared[n]; !done {
			l.prepared[n] = l.provide(ctx, n)
		}
		if err := l.prepared[n]; errors.As(err, new(missingError)) {
			missing = append(missing, n.packages)
		} else if err != nil {
			return err
		}
	}
	if missing != nil {
		return missingError{strings.Join(missing, " ")}
	}
	return nil
}

func (l *lab) provide(ctx context.Context, n *dependency) error {
	if _, err := l.output(exec.CommandContext(ctx, "bash", "-ec", n.present), l.root); err != nil {
		return missingError{n.packages}
	}
	_, err := l.output(exec.CommandContext(ctx, "bash", "-ec", n.build), l.root)
	return err
}

// run runs a probe's script in an empty folder, as the first process of new
// namespaces. When it ends, or this process dies, the kernel removes all that it made.
func (l *lab) run(ctx context.Context, p probe, count int) (readings, error) {
	binary, err := filepath.Abs(cmp.Or(p.binary, l.vianet, filepath.Join(l.dir, "bin", "vianet")))
	if err != nil {
		return nil, err
	}
	scratch := filepath.Join(l.dir, "scratch")
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return nil, err
	}
	args := strings.Fields("--pdeathsig KILL unshare --net --mount --ipc --uts --pid --fork --mount-proc --kill-child")
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, scriptLimit, fmt.Errorf("the script did not end within %s", scriptLimit))
	defer cancel()
	cmd := exec.CommandContext(ctx, "setpriv", append(args, "bash", "-c", shellFunctions+p.script)...)
	cmd.Env = []string{"BINARY=" + binary, "TMPDIR=" + scratch, "N=" + strconv.Itoa(count), fmt.Sprintf("SPAN=%f", l.span.Seconds())}
	output, err := l.output(cmd, scratch)
	if l.verbose {
		l.logf("N=%d\n%s\n%s", count, p.script, output)
	}
	switch {
	case err != nil:
		return nil, errors.Join(context.Cause(ctx), err)
	case p.parse != nil:
		return p.parse(output)
	}
	return parseJSON(output)
}

// output runs a command, whose Env holds only what to add. An error has the end of what it printed.
func (l *lab) output(cmd *exec.Cmd, dir string) (string, error) {
	var stdout, stderr bytes.Buffer
	// The peers' tools are in sbin, which an ordinary user's PATH lacks.
	path := filepath.Join(l.dir, "bin") + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin"
	cmd.Env = append(append(os.Environ(), "LAB="+l.dir, "PATH="+path), cmd.Env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		const shown = 1500
		printed := strings.TrimSpace(stdout.String() + stderr.String())
		return "", fmt.Errorf("%w: %s", err, printed[max(0, len(printed)-shown):])
	}
	return stdout.String(), nil
}
