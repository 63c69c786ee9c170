// Package units holds the quantities that scenario files spell with a unit.
// They read in any letter case, with or without a space before the unit, and
// exactly: a value that would have to be rounded is refused.
package units

// Rate is a speed in bits a second.
type Rate int64

// Common rates.
const (
	Kbit Rate = 1000
	Mbit      = 1000 * Kbit
	Gbit      = 1000 * Mbit
)

// Chance is a probability in parts per billion. It is an integer so that no
// compiler or processor can change a run.
type Chance uint32

// Common chances.
const (
	Percent Chance = 10_000_000
	Always         = 100 * Percent
)

// Size is a number of bytes.
type Size int

// Common sizes.
const (
	KiB Size = 1024
	MiB      = 1024 * KiB
	GiB      = 1024 * MiB
)
