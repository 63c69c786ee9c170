package arch

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
)

// layout is a binary floating-point format: a sign, an exponent and a significand.
type layout struct {
	precision    int // in bits, with the leading one
	exponentBits int
	explicit     bool // the leading bit is stored
}

var binary64 = layout{precision: 53, exponentBits: 11}

func (f Format) layout() layout {
	switch {
	case f.encoding == X87:
		return layout{precision: 64, exponentBits: 15, explicit: true}
	case f.Size() == 4:
		return layout{precision: 24, exponentBits: 8}
	case f.Size() == 8:
		return binary64
	}
	return layout{precision: 113, exponentBits: 15}
}

// stored returns the width of the significand's field.
func (l layout) stored() int {
	if l.explicit {
		return l.precision
	}
	return l.precision - 1
}

// size returns the bytes that are not padding.
func (l layout) size() int { return (1 + l.exponentBits + l.stored()) / 8 }

// special is the exponent field of infinities and NaNs.
func (l layout) special() int { return 1<<l.exponentBits - 1 }

// lowest returns the exponent of the smallest subnormal number.
func (l layout) lowest() int { return 2 - l.special()/2 - l.precision }

// load reads an unsigned integer of len(src) bytes.
func load(z *big.Int, src []byte, bigEndian bool) {
	var buffer [widest]byte
	ordered := buffer[:copy(buffer[:], src)]
	if !bigEndian {
		slices.Reverse(ordered)
	}
	z.SetBytes(ordered)
}

// decode reads a number, and reports whether its encoding is valid.
func (w *workspace) decode(v *value, f Format, src []byte) bool {
	switch f.encoding {
	case Unsigned, Signed:
		bits := f.bits(src)
		v.class, v.exponent, v.negative = finite, 0, f.encoding == Signed && f.signed(bits) < 0
		if v.negative {
			bits = -uint64(f.signed(bits))
		}
		v.magnitude.SetUint64(bits)
		return true
	case DoubleDouble:
		w.decodeFloat(v, binary64, src[:8], f.bigEndian)
		high, low := math.Float64frombits(binary.BigEndian.Uint64(src)), math.Float64frombits(binary.BigEndian.Uint64(src[8:]))
		if v.class != finite || low == 0 {
			return true
		}
		w.decodeFloat(&w.low, binary64, src[8:], f.bigEndian)
		v.add(&w.low)
		return high+low == high
	}
	return w.decodeFloat(v, f.layout(), src, f.bigEndian)
}

func (w *workspace) decodeFloat(v *value, l layout, src []byte, bigEndian bool) bool {
	m, lead := &v.magnitude, l.precision-1
	load(m, src[:l.size()], bigEndian)
	head := int(w.field.Rsh(m, uint(l.stored())).Uint64())
	m.Xor(m, w.field.Lsh(&w.field, uint(l.stored())))
	field := head & l.special()
	// x87 rejects an exponent without a leading bit: an unnormal, a pseudo-infinity or a pseudo-NaN.
	valid := !l.explicit || field == 0 || m.Bit(lead) == 1
	v.class, v.negative, v.exponent = finite, head != field, l.lowest()+max(field-1, 0)
	switch {
	case field == l.special():
		v.class, v.exponent = notANumber, -lead
		if m.SetBit(m, lead, 0).Sign() == 0 {
			v.class = infinite
		}
	case field > 0:
		m.SetBit(m, lead, 1)
	}
	return valid
}

// encode writes the number nearest to v, and reports whether that is v itself.
// It uses v up.
func (w *workspace) encode(dst []byte, f Format, v *value) (exact bool) {
	switch f.encoding {
	case Unsigned, Signed:
		return encodeInteger(dst, f, v)
	case DoubleDouble:
		return w.encodePair(dst, v)
	}
	exact = f.layout().round(v)
	w.encodeRounded(dst[:f.Size()], f.layout(), f.bigEndian, v)
	return exact
}

func encodeInteger(dst []byte, f Format, v *value) bool {
	if v.class != finite || v.negative && v.isZero() || !v.scale(0) || !v.magnitude.IsUint64() {
		return false
	}
	bits, most := v.magnitude.Uint64(), uint64(math.MaxUint64)>>(64-8*f.Size())
	if f.encoding == Signed {
		most /= 2
	}
	if v.negative {
		f.putBits(dst, -bits)
		return f.encoding == Signed && bits-1 <= most
	}
	f.putBits(dst, bits)
	return bits <= most
}

// round makes v a number of the layout, with the exponent that it is stored under.
func (l layout) round(v *value) (exact bool) {
	switch {
	case v.class == notANumber:
		if exact = v.scale(1 - l.precision); !exact {
			v.setNaN()
			v.scale(1 - l.precision)
		}
		return exact
	case v.class == infinite || v.isZero():
		return true
	}
	exact = v.scale(max(v.top()-l.precision, l.lowest()))
	if v.magnitude.BitLen() > l.precision {
		v.scale(v.exponent + 1) // it was rounded up to a power of two
	}
	if v.exponent-l.lowest()+1 >= l.special() {
		v.class = infinite
		v.magnitude.SetUint64(0)
		return false
	}
	return exact
}

// encodeRounded fills dst, whose padding becomes zero.
func (w *workspace) encodeRounded(dst []byte, l layout, bigEndian bool, v *value) {
	lead, head := l.precision-1, 0
	switch {
	case v.class != finite:
		head = l.special()
	case v.magnitude.Bit(lead) == 1:
		head = v.exponent - l.lowest() + 1
	}
	var leading uint
	if l.explicit && head != 0 {
		leading = 1
	}
	if v.negative {
		head |= 1 << l.exponentBits
	}
	bits := w.field.SetUint64(uint64(head))
	bits.Lsh(bits, uint(l.stored())).Or(bits, v.magnitude.SetBit(&v.magnitude, lead, leading))
	clear(dst)
	if used := bits.FillBytes(dst[:l.size()]); !bigEndian {
		slices.Reverse(used)
	}
}

// encodePair writes a double-double.
func (w *workspace) encodePair(dst []byte, v *value) (exact bool) {
	if exact = w.split(v); !exact && w.high.class == finite && !w.high.isZero() {
		// Rounding the low half can make it a tie, which belongs to the high half's even neighbour.
		v.set(&w.high)
		v.add(&w.low)
		w.split(v)
	}
	w.encodeRounded(dst[:8], binary64, true, &w.high)
	w.encodeRounded(dst[8:widest], binary64, true, &w.low)
	return exact
}

// split sets high to the double nearest to v, and low to the one nearest to the rest.
func (w *workspace) split(v *value) (exact bool) {
	w.high.set(v)
	exact = binary64.round(&w.high)
	if exact || w.high.class != finite {
		w.low.class, w.low.negative = finite, false
		w.low.magnitude.SetUint64(0)
		return exact
	}
	w.low.set(v)
	w.low.subtract(&w.high)
	binary64.round(&w.high) // subtracting changed its exponent
	return binary64.round(&w.low)
}

// bits reads a number of at most 8 bytes.
func (f Format) bits(src []byte) uint64 {
	switch size := f.Size(); {
	case size == 1:
		return uint64(src[0])
	case size == 4 && f.bigEndian:
		return uint64(binary.BigEndian.Uint32(src))
	case size == 4:
		return uint64(binary.LittleEndian.Uint32(src))
	case f.bigEndian:
		return binary.BigEndian.Uint64(src)
	}
	return binary.LittleEndian.Uint64(src)
}

func (f Format) putBits(dst []byte, bits uint64) {
	switch size := f.Size(); {
	case size == 1:
		dst[0] = byte(bits)
	case size == 4 && f.bigEndian:
		binary.BigEndian.PutUint32(dst, uint32(bits))
	case size == 4:
		binary.LittleEndian.PutUint32(dst, uint32(bits))
	case f.bigEndian:
		binary.BigEndian.PutUint64(dst, bits)
	default:
		binary.LittleEndian.PutUint64(dst, bits)
	}
}

// signed extends the sign of an integer's bits.
func (f Format) signed(bits uint64) int64 {
	unused := 64 - 8*f.Size()
	return int64(bits<<unused) >> unused
}
