package faults

import (
	"fmt"
	"net/url"

	"github.com/vianet/vianet/internal/base/mix"
	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/units"
)

// A Flow names a connection of two nodes in terms that do not depend on which
// of the two sends first. The zero Flow is that of a frame of no connection.
type Flow struct {
	// Opener is one more than the index of the node that asked for the connection.
	Opener uint16
	// Number counts the opener's connections to that peer and service, from 1. It
	// is zero if the connection's place among them is unknown.
	Number uint32
	// Service is a hash of what the opener asked for, or zero if that is unknown.
	Service uint64
	// Draw tells the connection from the others of its two nodes in random draws.
	Draw uint32
	// Refusals counts the requests for it that have found nobody waiting.
	Refusals uint32
}

// A Discriminator is what a VI connection was asked for by. It may hold any
// bytes. As text, "%" and two hexadecimal digits stand for one.
type Discriminator string

// Service returns the discriminator as a Flow has it.
func (d Discriminator) Service() uint64 { return mix.String(1, string(d)) | 1 }

// String escapes all but printable ASCII, which alone is sure to survive a file.
func (d Discriminator) String() string {
	escaped := make([]byte, 0, len(d))
	for _, b := range []byte(d) {
		if b < ' ' || b > '~' || b == '%' {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

// MarshalText returns what String does.
func (d Discriminator) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText undoes String.
func (d *Discriminator) UnmarshalText(escaped []byte) error {
	plain, err := url.PathUnescape(string(escaped))
	if err != nil {
		return &units.Error{
			Message: text.Quote(string(escaped)) + ` has a "%" without two hexadecimal digits`,
			Hint:    `write a byte as in %00, and "%" itself as %25`,
		}
	}
	*d = Discriminator(plain)
	return nil
}
