package arch_test

import (
	"fmt"

	"github.com/vianet/vianet/arch"
)

// The size of a long double does not tell its format.
func ExampleArch_Format() {
	for _, machine := range arch.All() {
		format := machine.Format(arch.LongDouble)
		fmt.Println(machine, format.Size(), format)
	}
	// Output:
	// x86-64 16 x87 in 16 bytes
	// i386 12 x87 in 12 bytes
	// aarch64 16 IEEE quad
	// ppc64 16 IBM double-double
}

func ExampleConvert() {
	quad, x87 := arch.AArch64.Format(arch.LongDouble), arch.I386.Format(arch.LongDouble)
	wide, narrow := make([]byte, quad.Size()), make([]byte, x87.Size())
	fmt.Println(arch.Encode(wide, quad, 1.5), arch.Convert(narrow, x87, wide, quad), x87.Text(narrow))

	wide[0] = 1 // the last of 113 bits
	fmt.Println(arch.Convert(narrow, x87, wide, quad))
	// Output:
	// <nil> <nil> 1.5
	// cannot convert 1.50000000000000000000000000000000019 from IEEE quad to x87 in 12 bytes: it would be rounded, or is out of range
}
