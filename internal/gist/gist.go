// Package gist compares short statements: whether two are the same, whether one may reword the
// other, and which parts of a longer text repeat one.
package gist

import (
	"regexp"
	"slices"
	"strings"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// The words that stand for a whole family.
const (
	Not  = "not"
	Like = "like"
)

var (
	// A script that is written without spaces counts each character as a word.
	// Signs stay with their word, so that C, C++ and C# differ, as do 5 and -5.
	word = regexp.MustCompile(`[` + unspaced + `]|\B-\d+(?:[.,:]\d+)*|\d+(?:[.,:]\d+)+|` +
		`[^\P{L}` + unspaced + `](?:[^\P{L}` + unspaced + `]|[\pM\pN])*[+#]*|\pN+|[\p{Sc}\p{So}<>%]`)
	// byTheUser adds nothing, whereas any other "by" says who acts.
	byTheUser   = regexp.MustCompile(`\bby (?:the user|me)\b`)
	contraction = regexp.MustCompile(`\b(?:can't|cannot|won't)|n't\b|'(?:s|m|re|ve|d|ll)\b`)

	filler = strings.Fields(`a an the user users i me my mine their his its
		am is are be being do does has have having that which who to of for at in as and
		also really very currently now please would`)
	families = map[string]string{
		"no": Not, "never": Not,
		"prefer": Like, "love": Like, "enjoy": Like, "fond": Like,
		"favourit": "favorit", "colour": "color", "resid": "live",
		"repli": "answer", "respond": "answer", "respons": "answer",
	}
)

const unspaced = `\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}`

// Words returns the stems of the words that carry a text's meaning, in order.
func Words(text string) []string {
	text = strings.ReplaceAll(strings.ToLower(norm.NFKC.String(text)), "’", "'")
	text = contraction.ReplaceAllStringFunc(byTheUser.ReplaceAllString(text, ""), func(short string) string {
		if strings.HasPrefix(short, "'") {
			return ""
		}
		return " " + Not
	})
	var words []string
	for _, found := range word.FindAllString(text, -1) {
		if slices.Contains(filler, found) {
			continue
		}
		stemmer := snowballstem.NewEnv(found)
		english.Stem(stemmer)
		stem := stemmer.Current()
		if family, ok := families[stem]; ok {
			stem = family
		}
		words = append(words, stem)
	}
	return words
}

// Of returns a string that is equal for a statement and its English rewordings, and also for some
// that mean something else. So it only finds candidates. Its digests are stored, so it cannot change.
//
// The end of a sentence may move to its front ("blue is my favourite colour"),
// but no two words may change places ("Ann manages Bo"). So the words are read
// as a ring, from the point that sorts first.
func Of(text string) string {
	words := Words(text)
	if len(words) == 0 {
		return strings.TrimSpace(text)
	}
	ring, first := slices.Concat(words, words), words
	for start := range words {
		if turned := ring[start : start+len(words)]; slices.Compare(turned, first) < 0 {
			first = turned
		}
	}
	return strings.Join(first, " ")
}
