package transport

import "github.com/vianet/vianet/internal/vi/wire"

const (
	bitmapWords = 64
	// Window is how far past its oldest unacknowledged frame a sender may go.
	// It is one word short of the bitmap, whose first word starts on a multiple of 64.
	Window = (bitmapWords - 1) * 64
)

// bitmap has a bit for each of any 4,096 sequence numbers in a row.
type bitmap [bitmapWords]uint64

func (b *bitmap) word(s wire.Seq) *uint64 { return &b[s/64%bitmapWords] }
func (b *bitmap) has(s wire.Seq) bool     { return *b.word(s)>>(s%64)&1 != 0 }
func (b *bitmap) set(s wire.Seq)          { *b.word(s) |= 1 << (s % 64) }
func (b *bitmap) unset(s wire.Seq)        { *b.word(s) &^= 1 << (s % 64) }
