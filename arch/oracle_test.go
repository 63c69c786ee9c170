package arch_test

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"

	"github.com/vianet/vianet/arch"
)

var (
	x87      = arch.AMD64.Format(arch.LongDouble)
	x87Short = arch.I386.Format(arch.LongDouble)
	quad     = arch.AArch64.Format(arch.LongDouble)
	pair     = arch.PPC64.Format(arch.LongDouble)
	double   = arch.PPC64.Format(arch.Float64)
	floats   = []arch.Format{x87, x87Short, quad, pair, double}

	le, be = binary.LittleEndian, binary.BigEndian
)

const bias = 16383

// exact has room for the sum of any two numbers.
func exact() *big.Float { return new(big.Float).SetPrec(1 << 16) }

func scaled(n uint64, exponent int) *big.Float {
	return exact().SetMantExp(exact().SetUint64(n), exponent)
}

// meaning reads a valid number straight from its format's definition. A NaN is nil.
func meaning(f arch.Format, b []byte) *big.Float {
	var head uint16
	var x *big.Float
	var fraction uint64
	switch f {
	case double, pair:
		high := math.Float64frombits(be.Uint64(b))
		if math.IsNaN(high) {
			return nil
		}
		if x = exact().SetFloat64(high); f == pair && high != 0 && !x.IsInf() {
			x.Add(x, meaning(double, b[8:]))
		}
		return x
	case quad:
		head, fraction = le.Uint16(b[14:]), le.Uint64(b[8:])<<16>>16
		x = exact().Add(scaled(fraction, -48), scaled(le.Uint64(b), -112))
		if fraction |= le.Uint64(b); head&0x7fff != 0 {
			x.Add(x, scaled(1, 0))
		}
	default:
		head, fraction, x = le.Uint16(b[8:]), le.Uint64(b)<<1, scaled(le.Uint64(b), -63)
	}
	switch x.SetMantExp(x, max(int(head&0x7fff), 1)-bias); {
	case head&0x7fff == 0x7fff && fraction != 0:
		return nil
	case head&0x7fff == 0x7fff:
		x.SetInf(false)
	}
	if head>>15 == 1 {
		x.Neg(x)
	}
	return x
}

// nearest rounds to a format with math/big alone.
func nearest(f arch.Format, x *big.Float) *big.Float {
	if f == double || f == pair {
		high, _ := x.Float64()
		sum := exact().SetFloat64(high)
		if f == pair && high != 0 && !sum.IsInf() {
			low, _ := exact().Sub(x, sum).Float64()
			if sum.Add(sum, big.NewFloat(low)); math.IsInf(high+low, 0) {
				sum.SetInf(high < 0)
			}
		}
		return sum
	}
	if x.IsInf() || x.Sign() == 0 {
		return x
	}
	precision := 64
	if f == quad {
		precision = 113
	}
	// Adding the smallest normal number makes a subnormal one round at the right place.
	offset := exact()
	if x.MantExp(nil) < 2-bias {
		offset.SetMantExp(big.NewFloat(float64(x.Sign())), 1-bias)
	}
	rounded := exact().Sub(exact().Add(x, offset).SetPrec(uint(precision)), offset)
	if rounded.MantExp(nil) > bias+1 {
		rounded.SetInf(false)
	}
	if rounded.Abs(rounded); x.Signbit() {
		rounded.Neg(rounded)
	}
	return rounded
}

func same(a, b *big.Float) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Cmp(b) == 0 && a.Signbit() == b.Signbit()
}

// awkward draws bits that favour ties, carries and short numbers.
func awkward(r *rand.Rand) uint64 {
	all := uint64(math.MaxUint64)
	return []uint64{0, 0, all, 1 << r.IntN(64), all << r.IntN(64), r.Uint64() << r.IntN(64), r.Uint64()}[r.IntN(7)]
}

// near draws an exponent field close to one of the given ones.
func near(r *rand.Rand, most int, places ...int) uint64 {
	spread := []int{0, 2, 70, 120}[r.IntN(4)]
	return uint64(min(max(places[r.IntN(len(places))]+r.IntN(2*spread+1)-spread, 0), most))
}

// draw returns a valid number, often at an edge of some format's range, with rubbish for padding.
func draw(r *rand.Rand, f arch.Format) []byte {
	b := make([]byte, 16)
	sign := r.Uint64N(2)
	field := near(r, 0x7fff, 0, bias-1074, bias, bias, bias+1023, 0x7fff)
	switch f {
	case double, pair:
		field = near(r, 0x7ff, 0, 1023, 1023, 0x7ff)
		high := math.Float64frombits(sign<<63 | field<<52 | awkward(r)>>12)
		low := math.Float64frombits(r.Uint64N(2)<<63 | near(r, 0x7fe, int(field)-54)<<52 | awkward(r)>>12)
		if be.PutUint64(b, math.Float64bits(high)); high+low == high {
			be.PutUint64(b[8:], math.Float64bits(low))
		}
	case quad:
		le.PutUint64(b, awkward(r))
		le.PutUint64(b[8:], sign<<63|field<<48|awkward(r)>>16)
	default:
		le.PutUint64(b, awkward(r)>>1|min(field, 1)<<63)
		le.PutUint64(b[8:], r.Uint64()<<16|sign<<15|field)
	}
	return b[:f.Size()]
}
