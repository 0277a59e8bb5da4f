package lexicon

import (
	"unicode"
	"unicode/utf8"
)

// unspaced reports whether r is of a script in which spaces do not mark off
// words. Korean has spaces, but joins particles to the word before.
func unspaced(r rune) bool {
	const thaiBlock = 0x0e00 // the lowest of these scripts
	return r >= thaiBlock && (r == 'ー' || !unicode.IsPunct(r) && unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// IsGram reports whether a term is cut from a script without spaces, and so may be no word.
func IsGram(term string) bool {
	first, _ := utf8.DecodeRuneInString(term)
	return unspaced(first)
}

// appendGrams adds each pair of neighbouring characters, which needs no
// dictionary and finds any word. A character that can be a word is added alone too.
func appendGrams(terms []string, run string) []string {
	previous := -1
	for start := 0; start < len(run); {
		r, size := utf8.DecodeRuneInString(run[start:])
		end := start + size + span(run[start+size:], unicode.IsMark)
		character := run[start:end]
		if previous >= 0 && (!stopWords[character] || !stopWords[run[previous:start]]) && !stopWords[run[previous:end]] {
			terms = append(terms, run[previous:end])
		}
		if (unicode.In(r, unicode.Han, unicode.Hangul) || character == run) && !stopWords[character] {
			terms = append(terms, character)
		}
		previous, start = start, end
	}
	return terms
}
