package encoder

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	// wordStart stands for the space before a word.
	wordStart = "▁"
	// unknownPenalty is how far below the rarest piece SentencePiece scores a character that it lacks.
	unknownPenalty = 10
)

// unigram is SentencePiece's way to cut text into tokens: of all cuts of a word, the most probable.
type unigram struct {
	characters   charsmap
	ids          map[string]int64
	scores       []float64
	longest      int
	unknown      int64
	unknownScore float64
}

func loadUnigram(file tokenizerFile) (*Tokenizer, error) {
	var entries [][2]json.RawMessage
	if err := json.Unmarshal(file.Model.Vocabulary, &entries); err != nil {
		return nil, err
	}
	characters, err := readCharsmap(file.Normalizer.Charsmap)
	if err != nil {
		return nil, err
	}
	u := &unigram{characters: characters, ids: make(map[string]int64, len(entries)), scores: make([]float64, len(entries))}
	for id, entry := range entries {
		var piece string
		if err := errors.Join(json.Unmarshal(entry[0], &piece), json.Unmarshal(entry[1], &u.scores[id])); err != nil {
			return nil, err
		}
		u.ids[piece], u.longest = int64(id), max(u.longest, len(piece))
		u.unknownScore = min(u.unknownScore, u.scores[id]-unknownPenalty)
	}
	delete(u.ids, "<pad>")
	delete(u.ids, "<mask>")
	t := &Tokenizer{cut: u.tokens, doubleSeparator: true}
	return t, findSpecial(u.ids, map[string]*int64{"<s>": &t.first, "</s>": &t.separator, "<unk>": &u.unknown})
}

func (u *unigram) tokens(text string) []int64 {
	ids := make([]int64, 0, len(text)/3+1)
	for word := range strings.FieldsSeq(u.characters.apply(text)) {
		ids = u.appendWord(ids, wordStart+word)
	}
	return ids
}

// appendWord finds the best cut by the Viterbi algorithm.
func (u *unigram) appendWord(ids []int64, word string) []int64 {
	// best[i] is the last piece of the best cut of word[:i].
	type piece struct {
		start int
		id    int64
		total float64
	}
	best := slices.Repeat([]piece{{total: math.Inf(-1)}}, len(word)+1)
	best[0].total = 0
	offer := func(start, end int, id int64, score float64) {
		if total := best[start].total + score; total > best[end].total {
			best[end] = piece{start, id, total}
		}
	}
	for start, r := range word {
		for end := start + utf8.RuneLen(r); end <= min(start+u.longest, len(word)); end++ {
			if id, ok := u.ids[word[start:end]]; ok {
				offer(start, end, id, u.scores[id])
			} else if end == start+utf8.RuneLen(r) {
				offer(start, end, u.unknown, u.unknownScore)
			}
		}
	}
	first := len(ids)
	for end := len(word); end > 0; end = best[end].start {
		// A run of unknown characters is one token.
		if id := best[end].id; id != u.unknown || len(ids) == first || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[first:])
	return ids
}

// charsmap is SentencePiece's table of normal forms: a double-array trie of byte
// strings, whose values point at replacements that end in a zero.
type charsmap struct {
	trie         []uint32
	replacements []byte
}

func readCharsmap(data []byte) (c charsmap, err error) {
	if len(data) < 8 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return c, errors.New("the character map is cut short")
	}
	c.trie = make([]uint32, binary.LittleEndian.Uint32(data)/4)
	size, err := binary.Decode(data[4:], binary.LittleEndian, c.trie)
	c.replacements = data[4+size:]
	return c, err
}

func (c charsmap) apply(text string) string {
	// The table knows combining marks in one order only.
	text = norm.NFC.String(strings.ToValidUTF8(text, string(utf8.RuneError)))
	normal := make([]byte, 0, len(text))
	for text != "" {
		replacement, length := c.longestMatch(text)
		if length == 0 {
			replacement, length = []byte{text[0]}, 1
		}
		normal, text = append(normal, replacement...), text[length:]
	}
	return strings.ToValidUTF8(string(normal), "")
}

func (c charsmap) longestMatch(text string) (replacement []byte, length int) {
	// A unit has its label in the low byte, then a bit for "a key ends here", and then the offset of its children.
	const labelMask, endsKey, valueMask = 1<<31 | 0xff, 1 << 8, 1<<31 - 1
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	at := offset(c.unit(0))
	for i := 0; i < len(text) && text[i] != 0; i++ {
		at ^= uint32(text[i])
		unit := c.unit(at)
		if unit&labelMask != uint32(text[i]) {
			break
		}
		if at ^= offset(unit); unit&endsKey != 0 {
			replacement, _, _ = bytes.Cut(c.replacements[min(int(c.unit(at)&valueMask), len(c.replacements)):], []byte{0})
			length = i + 1
		}
	}
	return replacement, length
}

// unit is zero, which matches no byte, outside the trie.
func (c charsmap) unit(at uint32) uint32 {
	if int(at) >= len(c.trie) {
		return 0
	}
	return c.trie[at]
}
