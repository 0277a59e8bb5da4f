package embedding

import (
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/services/memory/data/encoder"
)

const (
	// passageTokens is the length that small sentence models are trained on. A
	// longer passage would fit their window, but its vector blurs the details.
	passageTokens = 128
	// queryTokens bounds the cost of a query, so that a pasted stack trace is
	// answered about as fast as a question.
	queryTokens = 64

	// A model reads any very long word as one unknown token. These two limits
	// keep a passage of such words, or of white space, short enough to show.
	maxBytesPerToken = 12
	maxWordRunes     = 120
)

// boundary says how good a place the end of a word is for a cut.
type boundary int

const (
	insideWord boundary = iota
	afterWord
	afterClause
	afterSentence
	afterParagraph
)

// word is a piece of text that is never cut.
type word struct {
	start, end int
	tokens     int
}

// splitter cuts text by the number of tokens that it gives for each word.
type splitter func(word string) int

// Split implements Embedder.
func (count splitter) Split(text string) []Passage {
	words := count.words(text)
	left := totalTokens(words)
	var passages []Passage
	for len(words) > 0 {
		n := len(words)
		if left > passageTokens {
			n = bestCut(text, words, left)
		}
		start, end := words[0].start, words[n-1].end
		passages = append(passages, Passage{Text: text[start:end], Start: start, End: end})
		left -= totalTokens(words[:n])
		words = words[n:]
	}
	return passages
}

// abridge shortens a long query to its start and its end, which is where a
// question, or the point of a pasted log, tends to be.
func (count splitter) abridge(query string) string {
	words := count.words(query)
	if totalTokens(words) <= queryTokens {
		return query
	}
	head, tail, used := 1, len(words), words[0].tokens
	for ; head < tail && used+words[head].tokens <= queryTokens/2; head++ {
		used += words[head].tokens
	}
	for ; head < tail && used+words[tail-1].tokens <= queryTokens; tail-- {
		used += words[tail-1].tokens
	}
	abridged := query[words[0].start:words[head-1].end]
	if tail < len(words) {
		abridged += " " + query[words[tail].start:words[len(words)-1].end]
	}
	return abridged
}

func (count splitter) words(text string) []word {
	var words []word
	for start, end := range encoder.Words(text) {
		for start < end {
			stop := start + prefixBytes(text[start:end], maxWordRunes)
			span := stop - start
			if len(words) > 0 {
				span = stop - words[len(words)-1].end
			}
			tokens := max(count(text[start:stop]), min(span/maxBytesPerToken, passageTokens), 1)
			words = append(words, word{start: start, end: stop, tokens: tokens})
			start = stop
		}
	}
	return words
}

// bestCut returns how many words go into the next passage: as many as fit, up
// to the best boundary that leaves neither this passage nor the last one tiny.
func bestCut(text string, words []word, left int) int {
	const shortest = passageTokens / 4
	cut, best, used := 1, insideWord, 0
	for i, w := range words[:len(words)-1] {
		used += w.tokens
		if used > passageTokens || left-used < shortest {
			break
		}
		here := insideWord
		if used >= shortest {
			here = boundaryAfter(text[w.start:w.end], text[w.end:words[i+1].start])
		}
		if used < passageTokens/2 {
			// An early cut is worth it only to keep a sentence whole.
			here = min(here, afterSentence)
		}
		if here >= best {
			cut, best = i+1, here
		}
	}
	return cut
}

func boundaryAfter(word, gap string) boundary {
	last, _ := utf8.DecodeLastRuneInString(word)
	lineBreaks := strings.Count(gap, "\n")
	switch {
	case lineBreaks > 1:
		return afterParagraph
	case lineBreaks == 1, strings.ContainsRune("。！？", last), gap != "" && strings.ContainsRune(".!?।؟", last):
		return afterSentence
	case strings.ContainsRune("，；、", last), gap != "" && strings.ContainsRune(",;:", last):
		return afterClause
	case gap != "":
		return afterWord
	default:
		return insideWord
	}
}

func totalTokens(words []word) int {
	total := 0
	for _, w := range words {
		total += w.tokens
	}
	return total
}

// prefixBytes is the length in bytes of the first n runes of text.
func prefixBytes(text string, n int) int {
	if len(text) <= n {
		return len(text)
	}
	for i := range text {
		if n == 0 {
			return i
		}
		n--
	}
	return len(text)
}
