package ctest

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
)

const root = "../../.."

// build is the folder that make fills.
var build string

func TestMain(m *testing.M) {
	cluster.Init()
	if os.Args[0] == goPingPong {
		pingPongMain()
		return
	}
	var err error
	if build, err = os.MkdirTemp("", "libvipl"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(build) //nolint:errcheck // it is a temporary folder
	m.Run()
}

func output(command ...string) (string, error) {
	printed, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", command, err, printed)
	}
	return string(printed), err
}

func runMake(args ...string) error {
	_, err := output(append([]string{"make", "-C", root, "BUILD=" + build}, args...)...)
	return err
}

// compile links a program in the build's bin with the library.
func compile(name string, command ...string) error {
	_, err := output(append(command, "-Wall", "-Wextra", "-Werror", "-o", filepath.Join(build, "bin", name),
		"-I"+build+"/include", "-L"+build+"/lib", "-Wl,-rpath,"+build+"/lib", "-lvipl", "-pthread")...)
	return err
}

var buildAll = sync.OnceValue(func() error {
	// Go's test cache must hear of the files that only other programs read.
	for _, sources := range []string{"..", root + "/examples/c", root + "/nic/lo", root + "/Makefile"} {
		if err := filepath.Walk(sources, func(_ string, _ fs.FileInfo, err error) error { return err }); err != nil {
			return err
		}
	}
	if err := runMake("-j2", "examples", "CFLAGS=-O2 -Wall -Wextra -Werror"); err != nil {
		return err
	}
	return compile("ctest", "cc", "-O1", "-Wno-unused-parameter",
		"testdata/fixture.c", "testdata/pair.c", "testdata/arguments.c", "testdata/process.c", "testdata/habits.c")
})

// program returns the path of an example or of ctest.
func program(t testing.TB, name string) string {
	t.Helper()
	testenv.Programs(t, "make", "cc")
	testenv.Must(t, buildAll())
	return filepath.Join(build, "bin", name)
}

// collectOften makes Go's collector run in programs that allocate little.
const collectOften = "GOGC=1"

// onHost runs commands side by side, with a loopback NIC of their own.
func onHost(t *testing.T, commands ...[]string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Timeout)
	defer cancel()
	key, scope := testenv.PrivateScope()
	folder := t.TempDir()
	var running sync.WaitGroup
	for _, args := range commands {
		running.Go(func() {
			command := exec.CommandContext(ctx, args[0], args[1:]...)
			command.Dir, command.WaitDelay = folder, testenv.Timeout
			command.Env = append(os.Environ(), key+"="+scope, "VIANET_CLUSTER=", collectOften)
			if printed, err := command.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", args[1:], err, printed)
				cancel()
			}
		})
	}
	running.Wait()
}

// inNodes runs a command in n1 and one in n2, and returns what the first printed.
func inNodes(t testing.TB, c *cluster.Cluster, first, second []string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Timeout)
	defer cancel()
	var printed [2][]byte
	var running sync.WaitGroup
	for i, args := range [][]string{first, second} {
		process, pipe := testenv.Start(t, c, cluster.Command{Node: fmt.Sprint("n", i+1), Args: args, Self: args[0] == goPingPong})
		context.AfterFunc(ctx, process.Close)
		running.Go(func() {
			printed[i], _ = io.ReadAll(pipe)
			if exit, err := process.Wait(); err != nil || exit.Status() != 0 {
				t.Errorf("%s: status %d, %v\n%s", args, exit.Status(), err, printed[i])
				cancel()
			}
		})
	}
	running.Wait()
	return string(printed[0])
}
