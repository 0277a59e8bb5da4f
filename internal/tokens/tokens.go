// Package tokens estimates what a text costs in a language model's prompt.
//
// Providers do not share a tokenizer, and some publish none, so the estimate
// goes by kind of character. It aims a little high: a prompt that is too long
// fails, while one that is too short only wastes some room.
package tokens

import "unicode/utf8"

// Costs are in twelfths of a token, which keeps the sums whole.
const (
	perToken = 12

	letterCost   = 3  // English prose runs at about four characters a token.
	symbolCost   = 9  // Digits and punctuation merge far less than letters.
	alphabetCost = 8  // Accented Latin, Greek, Cyrillic, Hebrew, Arabic.
	syllableCost = 18 // Chinese, Japanese, Korean, Indic scripts.
	emojiCost    = 36
)

// Estimate returns about how many tokens text takes.
func Estimate(text string) int {
	total := 0
	for _, r := range text {
		total += cost(r)
	}
	return (total + perToken - 1) / perToken
}

// Clip returns the longest prefix of text whose estimate is at most limit.
func Clip(text string, limit int) string {
	left := limit * perToken
	for i, r := range text {
		if left -= cost(r); left < 0 {
			return text[:i]
		}
	}
	return text
}

// asciiCosts is a table, because branching on each character of a long history is slow.
var asciiCosts = func() (costs [utf8.RuneSelf]uint8) {
	for c := range costs {
		costs[c] = symbolCost
		if c == ' ' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' {
			costs[c] = letterCost
		}
	}
	return costs
}()

func cost(r rune) int {
	switch {
	case r < utf8.RuneSelf:
		return int(asciiCosts[r])
	case r < 0x800:
		return alphabetCost
	case r < 0x10000:
		return syllableCost
	default:
		return emojiCost
	}
}
