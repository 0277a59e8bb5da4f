// Package lexicon reads text for keyword search: the terms that it is matched
// by, the dates that a query names, and a digest for comparing texts.
//
// Indexes store terms and digests, so a change to either needs a reindex.
package lexicon

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxQueryTerms bounds the work that one query can cause.
const MaxQueryTerms = 48

// Terms returns the terms of a text in order, with repeats. Words are folded and
// stemmed, and stop words left out. An identifier gives itself and its parts.
// A script without spaces gives overlapping pairs of characters.
func Terms(text string) []string {
	text = strings.Map(dropInvisible, norm.NFKC.String(text))
	terms := make([]string, 0, len(text)/8)
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case unspaced(r):
			size = span(text, func(r rune) bool { return unspaced(r) || unicode.IsMark(r) })
			terms = appendGrams(terms, text[:size])
		case inWord(r) && !unicode.IsMark(r):
			size = tokenEnd(text)
			terms = appendToken(terms, text[:size])
		case r > unicode.MaxLatin1 && r != utf8.RuneError && unicode.Is(unicode.So, r): // an emoji
			terms = append(terms, text[:size])
		}
		text = text[size:]
	}
	return terms
}

// QueryTerms returns the distinct terms of a query. Of too many it keeps the
// first, the last, and the longest between, which tend to be identifiers.
func QueryTerms(query string) []string {
	var terms []string
	seen := map[string]bool{}
	for _, term := range Terms(query) {
		if !seen[term] {
			seen[term] = true
			terms = append(terms, term)
		}
	}
	if len(terms) <= MaxQueryTerms {
		return terms
	}
	const third = MaxQueryTerms / 3
	slices.SortStableFunc(terms[third:len(terms)-third], func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return slices.Delete(terms, 2*third, len(terms)-third)
}

// dropInvisible removes soft hyphens and joiners, which sit inside words.
func dropInvisible(r rune) rune {
	if r > unicode.MaxASCII && r != '\u200b' && unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
		return -1
	}
	return r
}

// inWord reports whether r belongs to a word of a script with spaces.
func inWord(r rune) bool {
	return unicode.IsLetter(r) && !unspaced(r) || unicode.IsNumber(r) && !unspaced(r) || r > unicode.MaxLatin1 && unicode.IsMark(r)
}

// span is the length in bytes of the run at the start of text.
func span(text string, in func(rune) bool) int {
	if end := strings.IndexFunc(text, func(r rune) bool { return !in(r) }); end >= 0 {
		return end
	}
	return len(text)
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
