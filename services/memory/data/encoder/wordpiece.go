package encoder

import (
	"encoding/json"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// wordPiece is BERT's way to cut text into tokens.
type wordPiece struct {
	// starts holds the pieces that begin a word, and continuations the others.
	starts, continuations   map[string]int64
	unknown                 int64
	maxWordRunes            int
	lowercase, stripAccents bool
}

func loadWordPiece(file tokenizerFile) (*Tokenizer, error) {
	w := &wordPiece{
		continuations: map[string]int64{},
		maxWordRunes:  file.Model.MaxWordRunes,
		lowercase:     file.Normalizer.Lowercase,
		stripAccents:  file.Normalizer.Lowercase,
	}
	if err := json.Unmarshal(file.Model.Vocabulary, &w.starts); err != nil {
		return nil, err
	}
	if file.Normalizer.StripAccents != nil {
		w.stripAccents = *file.Normalizer.StripAccents
	}
	for piece, id := range w.starts {
		if rest, ok := strings.CutPrefix(piece, file.Model.Prefix); ok {
			w.continuations[rest] = id
		}
	}
	t := &Tokenizer{cut: w.tokens}
	return t, findSpecial(w.starts, map[string]*int64{"[CLS]": &t.first, "[SEP]": &t.separator, "[UNK]": &w.unknown})
}

func (t *wordPiece) tokens(text string) []int64 {
	text = t.normalize(text)
	ids := make([]int64, 0, len(text)/4+1)
	for start, end := range Words(text) {
		ids = t.appendWord(ids, text[start:end])
	}
	return ids
}

// appendWord takes the longest known piece again and again. A word with any
// part that no piece matches is unknown as a whole.
func (t *wordPiece) appendWord(ids []int64, word string) []int64 {
	if utf8.RuneCountInString(word) > t.maxWordRunes {
		return append(ids, t.unknown)
	}
	before := len(ids)
	for pieces := t.starts; word != ""; pieces = t.continuations {
		end := len(word)
		id, ok := pieces[word]
		for !ok && end > 1 {
			end--
			id, ok = pieces[word[:end]]
		}
		if !ok {
			return append(ids[:before], t.unknown)
		}
		ids, word = append(ids, id), word[end:]
	}
	return ids
}

func (t *wordPiece) normalize(text string) string {
	if t.stripAccents {
		text = norm.NFD.String(text)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			return r
		case r < ' ' || r == 0x7f || r == utf8.RuneError:
			return -1
		case r > 0x7f && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
			return -1
		case r > 0x7f && t.stripAccents && unicode.Is(unicode.Mn, r):
			return -1
		case t.lowercase:
			return unicode.ToLower(r)
		default:
			return r
		}
	}, text)
}

// Words yields the byte range of each word as BERT sees it: white space parts
// words, and a punctuation mark or a Han character is a word of its own.
func Words(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := 0
		for i, r := range text {
			alone := standsAlone(r)
			if !alone && !unicode.IsSpace(r) {
				continue
			}
			if start < i && !yield(start, i) {
				return
			}
			start = i + utf8.RuneLen(r)
			if alone && !yield(i, start) {
				return
			}
		}
		if start < len(text) {
			yield(start, len(text))
		}
	}
}

func standsAlone(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return unicode.Is(ideographs, r) || unicode.IsPunct(r)
}

// ideographs are the blocks that BERT calls Chinese; unicode.Han is wider.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4dbf, Stride: 1},
		{Lo: 0x4e00, Hi: 0x9fff, Stride: 1},
		{Lo: 0xf900, Hi: 0xfaff, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1},
		{Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1},
		{Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}
