package main

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/vianet/vianet/internal/check/testenv"
)

func TestMPIExampleCrossesTheFabric(t *testing.T) {
	t.Parallel()
	testenv.Live(t)
	testenv.Programs(t, "mpicc.openmpi", "mpiexec.openmpi")
	key, scope := testenv.PrivateScope()
	example := exec.Command("../../examples/mpi/run")
	example.Env = append(os.Environ(), key+"="+scope, "GORACE=atexit_sleep_ms=0")
	// Taking the cluster down also ends a job that hangs.
	defer time.AfterFunc(3*testenv.Timeout, func() { downAll(example.Env) }).Stop()
	output, err := example.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	number := func(pattern string) int {
		found := regexp.MustCompile("(?m)" + pattern).FindSubmatch(output)
		if found == nil {
			t.Fatalf("nothing matches %s in\n%s", pattern, output)
		}
		n, _ := strconv.Atoi(string(found[1]))
		return n
	}
	for _, node := range []string{"n1", "n2", "n3", "n4"} {
		bytes := number(`^rank \d on ` + node + `: (\d+) bytes received, 0 wrong words`)
		if frames := number(`^` + node + ` .* veth +\d+ +(\d+) `); bytes == 0 || frames*1500 < bytes {
			t.Errorf("%s received %d bytes in %d frames", node, bytes, frames)
		}
	}
	if number(`^losses: dropped (\d+)`) == 0 {
		t.Errorf("no frame was lost:\n%s", output)
	}
}
