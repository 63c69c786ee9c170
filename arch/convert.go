package arch

import (
	"encoding/binary"
	"fmt"
	"unsafe"
)

// A ConversionError says that a number was refused.
type ConversionError struct {
	From, To Format
	// Number is as [Format.Text] gives it.
	Number string
	Reason string
}

func (e *ConversionError) Error() string {
	return fmt.Sprintf("cannot convert %s from %s to %s: %s", e.Number, e.From, e.To, e.Reason)
}

// Convert writes the numbers of src to dst, which must have room for as many
// and must not overlap it. It stops with a *ConversionError at the first one
// that the other format cannot hold exactly, and leaves the rest of dst alone.
// Between equal formats it copies the bytes, whatever they are.
func Convert(dst []byte, to Format, src []byte, from Format) error {
	count := len(src) / from.Size()
	if len(src)%from.Size() != 0 || len(dst) < count*to.Size() {
		return fmt.Errorf("cannot convert %d bytes of %s to %d bytes of %s", len(src), from, len(dst), to)
	}
	switch size := from.Size(); {
	case to == from:
		copy(dst, src)
	case to.encoding == from.encoding && to.Size() == size:
		for at := 0; at < len(src); at += size {
			to.putBits(dst[at:], from.bits(src[at:]))
		}
	default:
		w := takeWorkspace()
		defer workspaces.Put(w)
		for i := range count {
			if err := w.convert(dst[i*to.Size():], to, src[i*size:][:size], from); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *workspace) convert(dst []byte, to Format, src []byte, from Format) error {
	var result [widest]byte
	reason := "it would be rounded, or is out of range"
	switch {
	case !w.decode(&w.x, from, src):
		reason = "it is not a valid number"
	case w.encode(result[:], to, &w.x):
		copy(dst, result[:to.Size()])
		return nil
	case w.x.class == notANumber:
		reason = "the NaN and its payload do not fit"
	}
	return &ConversionError{From: from, To: to, Number: from.Text(src), Reason: reason}
}

// Number is a Go type that has a Format.
type Number interface {
	byte | int32 | uint32 | int64 | uint64 | float32 | float64
}

// Native returns how the real processor keeps a T.
func Native[T Number]() Format {
	var zero T
	encoding, size := Unsigned, int(unsafe.Sizeof(zero))
	switch any(zero).(type) {
	case int32, int64:
		encoding = Signed
	case float32, float64:
		encoding = IEEE
	}
	return formatOf(encoding, size, size > 1 && nativeIsBig)
}

var nativeIsBig = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

func bytesOf[T Number](numbers []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(T(0))))
}

// Encode is Convert from Go's own numbers.
func Encode[T Number](dst []byte, to Format, numbers ...T) error {
	return Convert(dst, to, bytesOf(numbers), Native[T]())
}

// Decode is Convert of the first number of src to one of Go's own.
func Decode[T Number](src []byte, from Format) (T, error) {
	if len(src) < from.Size() {
		return 0, from.errShort(len(src))
	}
	var number [1]T
	err := Convert(bytesOf(number[:]), Native[T](), src[:from.Size()], from)
	return number[0], err
}

func (f Format) errShort(size int) error {
	return fmt.Errorf("%d bytes are too few for one %s", size, f)
}
