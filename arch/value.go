package arch

import (
	"math/big"
	"sync"
)

type class uint8

const (
	finite class = iota
	infinite
	notANumber
)

// value is a number of any format, exactly: magnitude × 2^exponent. The payload
// of a NaN is a fraction below 1, so that it keeps its place in a wider format.
type value struct {
	class     class
	negative  bool
	magnitude big.Int
	exponent  int
}

// workspace is the memory for one calculation. Using it again spares big.Int
// from allocating.
type workspace struct {
	x, y      value // operands
	high, low value // the halves of a double-double
	field     big.Int
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func takeWorkspace() *workspace { return workspaces.Get().(*workspace) }

func (v *value) isZero() bool { return v.class == finite && v.magnitude.Sign() == 0 }

func (v *value) set(from *value) {
	v.class, v.negative, v.exponent = from.class, from.negative, from.exponent
	v.magnitude.Set(&from.magnitude)
}

// setNaN makes v the quiet NaN with no other payload.
func (v *value) setNaN() {
	v.class, v.negative, v.exponent = notANumber, false, -1
	v.magnitude.SetUint64(1)
}

// top returns the exponent of the bit above the leading one.
func (v *value) top() int { return v.exponent + v.magnitude.BitLen() }

// scale gives v an exponent, rounding to nearest with ties to even, and reports
// whether that kept its value.
func (v *value) scale(exponent int) (exact bool) {
	m, dropped := &v.magnitude, exponent-v.exponent
	v.exponent = exponent
	if dropped <= 0 || m.Sign() == 0 {
		m.Lsh(m, uint(max(-dropped, 0)))
		return true
	}
	lowest := int(m.TrailingZeroBits())
	up := m.Bit(dropped-1) == 1 && (lowest < dropped-1 || m.Bit(dropped) == 1)
	m.Rsh(m, uint(dropped))
	if up {
		m.Add(m, one)
	}
	return lowest >= dropped
}

var one = big.NewInt(1)

// add adds other exactly, with the signs of zero and the special cases of IEEE 754.
func (v *value) add(other *value) {
	switch {
	case v.class == notANumber || other.class == notANumber,
		v.class == infinite && other.class == infinite && v.negative != other.negative:
		v.setNaN()
		return
	case other.class == infinite:
		v.set(other)
		return
	case v.class == infinite:
		return
	}
	exponent := min(v.exponent, other.exponent)
	// A zero may have the lowest of all exponents, and scaling the other number to that would waste time and memory.
	if v.isZero() {
		exponent = other.exponent
	} else if other.isZero() {
		exponent = v.exponent
	}
	v.scale(exponent)
	other.scale(exponent)
	m := &v.magnitude
	if v.negative == other.negative {
		m.Add(m, &other.magnitude)
		return
	}
	m.Sub(m, &other.magnitude)
	v.negative = m.Sign() != 0 && v.negative == (m.Sign() > 0)
	m.Abs(m)
}

// subtract is add with the sign of other turned.
func (v *value) subtract(other *value) {
	other.negative = !other.negative
	v.add(other)
	other.negative = !other.negative
}
