package lexicon

import "hash/fnv"

// Sketch condenses a text so that texts with nearly the same terms differ in few bits.
func Sketch(text string) uint64 {
	var votes [64]int
	for _, term := range QueryTerms(text) {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(term))
		for bit := range votes {
			votes[bit] += int(hash.Sum64()>>bit&1)*2 - 1
		}
	}
	var sketch uint64
	for bit, vote := range votes {
		if vote > 0 {
			sketch |= 1 << bit
		}
	}
	return sketch
}
