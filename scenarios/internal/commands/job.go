package commands

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/base/output"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/workloads"
	"github.com/vianet/vianet/trace"
)

const envDir = "VIANET_DIR"

// A job is one command on one node.
type job struct {
	workloads.Command
	index int // of the command
	node  string
	name  string // in the timeline
	log   log

	state state
	ready bool
	// started stays true through crashes.
	started bool
	// process is nil while the job is waiting. It is kept after an exit, so that reset can kill any daemon that is left.
	process *cluster.Process
}

type state uint8

const (
	waiting state = iota
	running
	exited
)

func newJob(command workloads.Command, index int, node, root string, fail func(error)) *job {
	// No node's name has a dot, so this cannot clash with a node's folder.
	path := filepath.Join(root, fmt.Sprintf("%s.%d.log", node, index))
	return &job{Command: command, index: index, node: node, log: log{fail: fail, spool: output.Spool{Path: path}}}
}

func (j *job) start(r *run) error {
	folder := filepath.Join(r.root, j.node)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return storageError(err)
	}
	var readyPattern *regexp.Regexp
	if j.Ready != nil {
		readyPattern = j.Ready.Output
	}
	output, err := j.log.open(readyPattern)
	if err != nil {
		return err
	}
	defer output.Close()
	values := map[string]string{
		control.EnvCluster: r.cluster.Name(), control.EnvNode: j.node, control.EnvNodes: strings.Join(r.nodes, ","),
		control.EnvSeed: strconv.FormatUint(r.config.Seed, 10), envDir: folder,
	}
	// The command's first line must not come before its start in the timeline.
	j.log.mu.Lock()
	defer j.log.mu.Unlock()
	j.process, err = r.cluster.Run(cluster.Command{
		Node: j.node, Args: expand(j.Run, values), Dir: r.config.Dir, Env: append(os.Environ(), "PWD="+r.config.Dir, envDir+"="+folder),
		Files: []*os.File{nil, output, output}, Contained: true, Seed: &r.config.Seed,
	})
	switch {
	case err == nil:
		j.state, j.started = running, true
		r.record(j, trace.Start, "starts")
	case errors.Is(err, cluster.ErrNoProgram):
		return fmt.Errorf("%w\n  hint: a name with a slash is found from %s, and any other in PATH", err, text.Printable(r.config.Dir))
	case errors.Is(err, cluster.ErrNotExecutable):
		return fmt.Errorf("%w\n  hint: a script needs 'chmod +x', and a first line such as #!/bin/sh", err)
	}
	return err
}

var variable = regexp.MustCompile(`\$(\{\w+\}|\w+)`)

// expand leaves every other dollar sign alone, unlike os.Expand, since an argument may be a shell script.
func expand(words []string, values map[string]string) []string {
	expanded := make([]string, len(words))
	for i, word := range words {
		expanded[i] = variable.ReplaceAllStringFunc(word, func(mention string) string {
			if value, known := values[strings.Trim(mention, "${}")]; known {
				return value
			}
			return mention
		})
	}
	return expanded
}

// reset kills what is left of the job, and has it wait to start again.
func (j *job) reset() {
	if j.process != nil {
		j.process.Close()
	}
	j.log.close()
	j.state, j.ready, j.process = waiting, false, nil
}

// startingUp includes a background command that has exited, as it may have left a daemon.
func (j *job) startingUp() bool {
	return j.Ready != nil && !j.ready && (j.state == running || j.state == exited && j.Background)
}

func (j *job) probe(on *cluster.Cluster) (err error) {
	if j.Ready.Output != nil {
		j.ready = j.log.found()
	} else {
		j.ready, err = on.Listening(j.node, j.Ready.Port)
	}
	return err
}

// failure describes how the job failed. Recordings keep Command and the first line of
// Detail, so neither may depend on this run or this machine. That line also omits the
// arguments: a pattern meant for the output could match the script that prints it.
func (j *job) failure(kind node.Kind, what string) *node.Failure {
	output := j.log.tail()
	return &node.Failure{
		Kind: kind, Node: j.node, Command: strings.Join(j.Run, " "), Output: output,
		Detail: text.Printable(j.Run[0]) + " " + what + lastLines(output),
	}
}
