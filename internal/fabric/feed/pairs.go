package feed

import (
	"encoding/binary"

	"github.com/vianet/vianet/trace"
)

// AppendPairs packs the counters of pairs of nodes for a viewer in another process. There may be a
// million, which is too many for an encoder that works by reflection.
func AppendPairs(b []byte, pairs []trace.Pair) []byte {
	b = binary.AppendUvarint(b, uint64(len(pairs)))
	for _, p := range pairs {
		for _, n := range [...]uint64{uint64(p.From), uint64(p.To), p.Frames, p.Bytes, p.Lost, p.Arrived} {
			b = binary.AppendUvarint(b, n)
		}
	}
	return b
}

// UnpackPairs undoes AppendPairs.
func UnpackPairs(b []byte) []trace.Pair {
	next := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	pairs := make([]trace.Pair, next())
	for i := range pairs {
		pairs[i] = trace.Pair{From: int(next()), To: int(next()), Frames: next(), Bytes: next(), Lost: next(), Arrived: next()}
	}
	return pairs
}
