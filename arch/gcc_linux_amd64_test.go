package arch_test

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/internal/check/testenv"
)

func TestAgreesWithGCC(t *testing.T) {
	testenv.Programs(t, "gcc")
	program := filepath.Join(t.TempDir(), "oracle")
	if out, err := exec.Command("gcc", "-o", program, "testdata/oracle.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const records = 20000
	var input []byte
	r := rand.New(rand.NewPCG(4, 4))
	for range records {
		input = append(input, slices.Concat(draw(r, x87), draw(r, x87), draw(r, quad), draw(r, quad))...)
	}
	oracle := exec.Command(program)
	oracle.Stdin = bytes.NewReader(input)
	output, err := oracle.Output()
	testenv.Must(t, err)
	in, out := slices.Collect(slices.Chunk(input, 16)), slices.Collect(slices.Chunk(output, 16))
	for i := range records {
		compareRecord(t, in[4*i:][:4], out[5*i:][:5])
	}
}

func compareRecord(t *testing.T, in, out [][]byte) {
	// The processor keeps its own kind of NaN, and its padding.
	agree := func(what string, f arch.Format, err error, got, want []byte) {
		size := map[arch.Format]int{x87: 10, quad: 16}[f]
		if err != nil || !bytes.Equal(got[:size], want[:size]) && (meaning(f, got) != nil || meaning(f, want) != nil) {
			t.Fatalf("%s of %x: %x, %v; gcc has %x", what, in, got, err, want)
		}
	}
	got := bytes.Clone(in[0])
	agree("x87 sum", x87, x87.Combine(arch.Sum, got, in[1]), got, out[0])
	got = bytes.Clone(in[2])
	agree("quad sum", quad, quad.Combine(arch.Sum, got, in[3]), got, out[2])
	agree("widening", quad, arch.Convert(got, quad, in[0], x87), got, out[3])
	if err := arch.Convert(got, x87, in[2], quad); !bytes.Equal(out[4], make([]byte, 16)) {
		agree("narrowing", x87, err, got, out[1])
	} else if err == nil && meaning(quad, in[2]) != nil {
		t.Fatalf("%x was not refused, and gcc rounds it", in[2])
	}
}
