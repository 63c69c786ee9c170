// Package mix is the hash behind fault decisions and the choice of paths. It is
// our own, and all integers, so that no upgrade or processor changes a run.
package mix

// Pair hashes two words. Fold in more by passing the result as a. Counting in
// b gives the SplitMix64 sequence whose seed is a.
func Pair(a, b uint64) uint64 {
	x := a + (b+1)*0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// String folds s into a.
func String(a uint64, s string) uint64 {
	for i := range len(s) {
		a = Pair(a, uint64(s[i]))
	}
	return a
}
