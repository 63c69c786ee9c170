package arch

import (
	"fmt"
	"math"
)

// Op is a way to combine a number with another.
type Op uint8

// The operations. Integers wrap, and floating-point sums are rounded to nearest
// with ties to even. Min and Max leave the target alone if either is a NaN, or
// if they are equal. And, Or and Xor are for integers only.
const (
	Sum Op = iota + 1
	Min
	Max
	And
	Or
	Xor
	Replace
)

func (op Op) String() string {
	if op < Sum || op > Replace {
		return fmt.Sprintf("operation %d", uint8(op))
	}
	return [...]string{Sum: "sum", "min", "max", "and", "or", "xor", "replace"}[op]
}

// Check returns an error unless numbers of the format have the operation.
func (op Op) Check(f Format) error {
	if op < Sum || op > Replace || op >= And && op <= Xor && !f.isInteger() {
		return fmt.Errorf("there is no %s of %s", op, f)
	}
	return nil
}

// Combine sets the first number of target to that number combined with the first
// of operand. If it must read one that is not a valid number it fails, and changes nothing.
func (f Format) Combine(op Op, target, operand []byte) error {
	if err := op.Check(f); err != nil {
		return err
	}
	switch size, shorter := f.Size(), min(len(target), len(operand)); {
	case shorter < size:
		return f.errShort(shorter)
	case op == Replace:
		copy(target, operand[:size])
	case size > 8:
		return f.combineLong(op, target[:size], operand[:size])
	default:
		f.putBits(target, f.combineBits(op, f.bits(target), f.bits(operand)))
	}
	return nil
}

func (f Format) combineBits(op Op, a, b uint64) uint64 {
	var less, greater bool // of b, against a
	sum := a + b
	switch {
	case f.encoding == Unsigned:
		less, greater = b < a, b > a
	case f.encoding == Signed:
		less, greater = f.signed(b) < f.signed(a), f.signed(b) > f.signed(a)
	case f.Size() == 4:
		x, y := math.Float32frombits(uint32(a)), math.Float32frombits(uint32(b))
		less, greater, sum = y < x, y > x, uint64(math.Float32bits(x+y))
	default:
		x, y := math.Float64frombits(a), math.Float64frombits(b)
		less, greater, sum = y < x, y > x, math.Float64bits(x+y)
	}
	switch {
	case op == Sum:
		return sum
	case op == And:
		return a & b
	case op == Or:
		return a | b
	case op == Xor:
		return a ^ b
	case op == Replace, op == Min && less, op == Max && greater:
		return b
	}
	return a
}

func (f Format) combineLong(op Op, target, operand []byte) error {
	w := takeWorkspace()
	defer workspaces.Put(w)
	if !w.decode(&w.x, f, target) || !w.decode(&w.y, f, operand) {
		return fmt.Errorf("cannot take the %s of %s and %s: one is not a valid number of %s", op, f.Text(target), f.Text(operand), f)
	}
	if op == Sum {
		w.x.add(&w.y)
		w.encode(target, f, &w.x)
		return nil
	}
	// The difference of equal infinities is a NaN too.
	w.x.subtract(&w.y)
	if w.x.class != notANumber && !w.x.isZero() && w.x.negative == (op == Max) {
		copy(target, operand)
	}
	return nil
}
