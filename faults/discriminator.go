package faults

import (
	"fmt"
	"net/url"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/units"
)

// A Discriminator is what a VI connection was asked for by. It may hold any
// bytes. As text, "%" and two hexadecimal digits stand for one.
type Discriminator string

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
