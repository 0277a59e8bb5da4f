package markup

import (
	"slices"
	"strings"
	"unicode"

	"github.com/clipperhouse/uax29/v2/words"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// A Piece is a stretch of a hit's text.
type Piece struct {
	Text   string
	Marked bool
}

// A Marker finds a query's words as keyword search does, so "agreed" marks "agreeing" and "the" marks nothing.
type Marker struct{ terms map[string]bool }

// NewMarker returns a marker for a query.
func NewMarker(query string) Marker {
	terms := map[string]bool{}
	for _, term := range lexicon.QueryTerms(query) {
		terms[term] = true
	}
	return Marker{terms}
}

// Mark splits text into pieces that, joined, are the text again.
func (m Marker) Mark(text string) []Piece {
	var segments []string
	for segmenter := words.FromString(text); segmenter.Next(); {
		segments = append(segments, segmenter.Value())
	}
	marked := make([]bool, len(segments))
	for i, segment := range segments {
		marked[i] = marked[i] || m.matches(segment)
		// Where words are not spaced, a segment is one character and a term is two.
		if i+1 < len(segments) && unspaced(segment) && m.terms[segment+segments[i+1]] {
			marked[i], marked[i+1] = true, true
		}
	}

	var pieces []Piece
	for start, i := 0, 1; i <= len(segments); i++ {
		if i == len(segments) || marked[i] != marked[start] {
			pieces = append(pieces, Piece{strings.Join(segments[start:i], ""), marked[start]})
			start = i
		}
	}
	return pieces
}

func (m Marker) matches(word string) bool {
	return slices.ContainsFunc(lexicon.Terms(word), func(term string) bool { return m.terms[term] })
}

func unspaced(segment string) bool {
	return strings.ContainsFunc(segment, func(r rune) bool {
		return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	})
}
