package arch_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/internal/check/allocs"
	"github.com/vianet/vianet/internal/check/must"
)

func TestConversionIsExactOrRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, from := range floats {
		for _, to := range floats {
			refused := 0
			for range 1000 {
				src, dst := draw(r, from), make([]byte, to.Size())
				x, err := meaning(from, src), arch.Convert(dst, to, src, from)
				switch {
				case err == nil && !same(meaning(to, dst), x):
					t.Fatalf("%x in %v became %x in %v", src, from, dst, to)
				case err == nil:
				case x != nil && same(nearest(to, x), x) || !bytes.Equal(dst, make([]byte, len(dst))):
					t.Fatalf("%x, leaving %x: %v", src, dst, err)
				case !strings.Contains(err.Error(), from.String()+" to "+to.String()):
					t.Fatalf("the error does not name both formats: %v", err)
				default:
					refused++
				}
			}
			if from == quad && to != quad && (refused < 100 || refused > 950) {
				t.Errorf("%v refused %d of 1000, so one outcome is hardly tested", to, refused)
			}
		}
	}
}

func TestCombineAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, f := range floats {
		for range 3000 {
			a, b := draw(r, f), draw(r, f)
			x, y := meaning(f, a), meaning(f, b)
			want := map[arch.Op]*big.Float{arch.Sum: nil, arch.Min: x, arch.Max: x, arch.Replace: y}
			if x != nil && y != nil {
				if !x.IsInf() || !y.IsInf() || same(x, y) {
					want[arch.Sum] = nearest(f, exact().Add(x, y))
				}
				if order := y.Cmp(x); order != 0 {
					want[map[int]arch.Op{-1: arch.Min, 1: arch.Max}[order]] = y
				}
			}
			for op, want := range want {
				got := bytes.Clone(a)
				if err := f.Combine(op, got, b); err != nil || !same(meaning(f, got), want) || strings.HasPrefix(f.Text(got), "bytes") {
					t.Fatalf("the %v of %x and %x in %v is %x: %v", op, a, b, f, got, err)
				}
			}
		}
	}
}

func TestRoundAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for _, f := range floats {
		for range 1000 {
			x, got := meaning(quad, draw(r, quad)), make([]byte, f.Size())
			if x == nil {
				continue
			}
			x.SetMantExp(x, r.IntN(5)-3)
			if err := f.Round(got, x); err != nil || !same(meaning(f, got), nearest(f, x)) {
				t.Fatalf("%s in %v is %x: %v", x.Text('p', 0), f, got, err)
			}
		}
	}
}

func TestEdges(t *testing.T) {
	int32be, uint64le := arch.PPC64.Format(arch.Int32), arch.AMD64.Format(arch.Uint64)
	for _, c := range []struct {
		name     string
		from, to arch.Format
		src      string
		want     string // bytes, or part of the error
	}{
		{"padding is ignored and cleared", x87, x87Short, "0000000000000080ff3fdeadbeefcafe", "0000000000000080ff3f0000"},
		{"unnormal", x87, quad, "0000000000000040ff3f000000000000", "not a valid number"},
		{"pseudo-infinity", x87, quad, "0000000000000000ff7f000000000000", "not a valid number"},
		{"pseudo-NaN", x87, x87Short, "0100000000000040ff7f000000000000", "not a valid number"},
		{"pseudo-denormal", x87, quad, "00000000000000800000000000000000", "00000000000000000000000000000100"},
		{"equal formats copy anything", x87Short, x87Short, "0000000000000040ff3fdead", "0000000000000040ff3fdead"},
		{"quiet NaN", x87Short, pair, "00000000000000c0ffff0000", "fff80000000000000000000000000000"},
		{"signalling NaN", pair, x87Short, "7ff0000000000001ffffffffffffffff", "0008000000000080ff7f0000"},
		{"NaN that would become infinity", quad, x87, "0100000000000000000000000000ff7f", "payload"},
		{"negative zero", pair, quad, "80000000000000000000000000000000", "00000000000000000000000000000080"},
		{"halves that overlap", pair, quad, "3ff00000000000003ff0000000000000", "not a valid number"},
		{"a low half that is NaN", pair, quad, "3ff00000000000007ff8000000000000", "not a valid number"},
		{"halves far apart", pair, quad, "3ff00000000000000000000000000001", "rounded"},
		{"byte order", int32be, arch.I386.Format(arch.Int32), "01020304", "04030201"},
		{"least integer", double, int32be, "c1e0000000000000", "80000000"},
		{"past the greatest integer", double, int32be, "41e0000000000000", "out of range"},
		{"a fraction", double, int32be, "3fe0000000000000", "rounded"},
		{"an integer has no negative zero", double, int32be, "8000000000000000", "rounded"},
		{"negative", int32be, uint64le, "ffffffff", "convert -1 from"},
		{"64 bits", uint64le, pair, "ffffffffffffffff", "43f0000000000000bff0000000000000"},
		{"too many bits", uint64le, double, "ffffffffffffffff", "rounded"},
		{"half a number", double, quad, "3ff00000", "4 bytes"},
	} {
		src, _ := hex.DecodeString(c.src)
		dst := bytes.Repeat([]byte{0xaa}, c.to.Size())
		err := arch.Convert(dst, c.to, src, c.from)
		if err == nil && hex.EncodeToString(dst) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %x, %v; want %s", c.name, dst, err, c.want)
		}
	}
}

func combined[T arch.Number](t *testing.T, kind arch.Type, op arch.Op, a, b, want T) {
	t.Helper()
	for _, machine := range arch.All() {
		f, both := machine.Format(kind), make([]byte, 32)
		err := errors.Join(arch.Encode(both, f, a, b), f.Combine(op, both, both[f.Size():]))
		if got, decodeErr := arch.Decode[T](both, f); err != nil || decodeErr != nil || got != want {
			t.Errorf("the %v of %v and %v on %s is %v: %v, %v", op, a, b, machine, got, err, decodeErr)
		}
	}
}

func TestCombineSmallNumbers(t *testing.T) {
	combined[byte](t, arch.Byte, arch.Sum, 200, 100, 44)
	combined[int32](t, arch.Int32, arch.Sum, math.MaxInt32, 1, math.MinInt32)
	combined[int32](t, arch.Int32, arch.Min, 1, -1, -1)
	combined[uint32](t, arch.Uint32, arch.Max, 1, 1<<31, 1<<31)
	combined[int64](t, arch.Int64, arch.And, 6, 3, 2)
	combined[uint64](t, arch.Uint64, arch.Or, 6, 3, 7)
	combined[uint64](t, arch.Uint64, arch.Xor, 6, 3, 5)
	combined[float32](t, arch.Float32, arch.Sum, 1<<24, 1, 1<<24)
	combined[float32](t, arch.Float32, arch.Min, -1, -2, -2)
	combined[float32](t, arch.LongDouble, arch.Sum, math.SmallestNonzeroFloat32, math.SmallestNonzeroFloat32, 2*math.SmallestNonzeroFloat32)
	unnormal := []byte{7: 0x40, 8: 0xff, 9: 0x3f, 15: 0}
	if x87.Combine(arch.Sum, unnormal, make([]byte, 16)) == nil || quad.Combine(arch.Xor, unnormal, unnormal) == nil {
		t.Error("an invalid number or operation was accepted")
	}
}

func TestCombineAtomicAgreesWithCombine(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, machine := range arch.All() {
		for _, kind := range arch.Types() {
			for op := arch.Sum; op <= arch.Replace; op++ {
				f := machine.Format(kind)
				got, operands := make([]byte, 64*f.Size()), make([]byte, 64*f.Size())
				must.Get(random.Read(got))
				must.Get(random.Read(operands))
				want, wantDone := bytes.Clone(got), 0
				for wantDone < len(want) && f.Combine(op, want[wantDone:], operands[wantDone:]) == nil {
					wantDone += f.Size()
				}
				if done, err := f.CombineAtomic(op, got, operands); done != wantDone || (err == nil) != (done == len(got)) || !bytes.Equal(got, want) {
					t.Errorf("the %v of %v did %d bytes, want %d: %v\n%x\n%x", op, f, done, wantDone, err, got, want)
				}
			}
		}
	}
	if _, err := double.CombineAtomic(arch.Sum, make([]byte, 16), make([]byte, 8)); err == nil {
		t.Error("slices of two lengths were accepted")
	}
}

func TestCombineAtomicLosesNoUpdate(t *testing.T) {
	const adders, rounds, numbers = 2, 2000, 16
	for _, kind := range []arch.Type{arch.Int32, arch.Float64} {
		f := arch.PPC64.Format(kind)
		sums, ones, want := make([]byte, numbers*f.Size()), make([]byte, numbers*f.Size()), make([]byte, numbers*f.Size())
		must.Do(arch.Encode(ones, f, slices.Repeat([]int32{1}, numbers)...))
		must.Do(arch.Encode(want, f, slices.Repeat([]int32{adders * rounds}, numbers)...))
		var group sync.WaitGroup
		for range adders {
			group.Go(func() {
				for range rounds {
					must.Get(f.CombineAtomic(arch.Sum, sums, ones))
				}
			})
		}
		if group.Wait(); !bytes.Equal(sums, want) {
			t.Errorf("the sums in %v are %x", f, sums)
		}
	}
}

func TestFormatsTellTheirEncodingAndOrder(t *testing.T) {
	if x87.Encoding() != arch.X87 || quad.Encoding() != arch.IEEE || pair.Encoding() != arch.DoubleDouble || quad.BigEndian() || !pair.BigEndian() {
		t.Error("the long doubles of 16 bytes are mixed up")
	}
}

func convertAndAdd(tb testing.TB) func() {
	src, dst, sum := make([]byte, 16), make([]byte, 16), make([]byte, 16)
	if err := arch.Encode(src, x87, math.Pi); err != nil {
		tb.Fatal(err)
	}
	return func() {
		if arch.Convert(dst, pair, src, x87) != nil || pair.Combine(arch.Sum, sum, dst) != nil {
			tb.Fatal("refused")
		}
	}
}

func TestLongDoublesAllocateNothing(t *testing.T) { allocs.None(t, 100, convertAndAdd(t)) }

func BenchmarkConvertAndAdd(b *testing.B) {
	round := convertAndAdd(b)
	for b.Loop() {
		round()
	}
}
