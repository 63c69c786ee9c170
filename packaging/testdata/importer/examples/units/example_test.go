package units_test

import (
	"fmt"

	"github.com/vianet/vianet/units"
)

func ExampleChance_UnmarshalText() {
	var chance units.Chance
	fmt.Println(chance.UnmarshalText([]byte("0.5 %")), chance)
	fmt.Println(chance.UnmarshalText([]byte("0.1")))
	// Output:
	// <nil> 0.5%
	// "0.1" has no unit; write 0.1% if that is a percentage, or 10% if it is a fraction
}
