package arch

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
)

const maxDecimalBits = 256

// Text returns the first number of src in decimal, with enough digits to tell it
// from its neighbours. One with an extreme exponent is written as C's %a does, and
// bytes that are no number are shown as they are.
func (f Format) Text(src []byte) string {
	w := takeWorkspace()
	defer workspaces.Put(w)
	v := &w.x
	if len(src) < f.Size() || !w.decode(v, f, src) {
		return "bytes " + hex.EncodeToString(src[:min(len(src), f.Size())])
	}
	number := new(big.Float)
	switch {
	case v.class == notANumber:
		return "NaN"
	case f.encoding == Signed:
		return strconv.FormatInt(f.signed(f.bits(src)), 10)
	case f.encoding == Unsigned:
		return strconv.FormatUint(f.bits(src), 10)
	case v.class == infinite:
		number.SetInf(false)
	default:
		number.SetMantExp(number.SetInt(&v.magnitude), v.exponent)
	}
	if v.negative {
		number.Neg(number)
	}
	// Decimal conversion takes time quadratic in the exponent, and in the gap between the halves of a double-double.
	if max(number.MantExp(nil), -number.MantExp(nil), int(number.MinPrec())) > maxDecimalBits {
		return number.Text('x', -1)
	}
	const digitsPerThousandBits = 302
	return number.Text('g', 2+max(f.layout().precision, int(number.MinPrec()))*digitsPerThousandBits/1000)
}

// Round writes to dst the number of a floating-point format that is nearest to
// x, as a C compiler does with a constant. It is how a program makes a long
// double that no float64 equals.
func (f Format) Round(dst []byte, x *big.Float) error {
	if f.isInteger() {
		return fmt.Errorf("cannot round to %s, which is not a floating-point format", f)
	}
	if len(dst) < f.Size() {
		return f.errShort(len(dst))
	}
	w := takeWorkspace()
	defer workspaces.Put(w)
	v := &w.x
	v.class, v.negative = infinite, x.Signbit()
	v.magnitude.SetUint64(0)
	if !x.IsInf() {
		fraction, bits := new(big.Float), int(x.MinPrec())
		v.class, v.exponent = finite, x.MantExp(fraction)-bits
		fraction.SetMantExp(fraction.Abs(fraction), bits).Int(&v.magnitude)
		// Anything this small rounds to zero, and a double-double would take room to subtract it.
		const tiny = -1 << 15
		v.exponent = max(v.exponent, tiny-bits)
	}
	w.encode(dst, f, v)
	return nil
}
